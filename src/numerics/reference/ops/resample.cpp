#include "numerics/reference/ops/ops.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

using enum op::Resample::Mode;

constexpr std::int64_t no_index = -1;

// The taps of one window that are not in the padding.
struct Taps {
    Box box;          // In the plane.
    Offsets in_tile;  // Of those that the tile's box of x has.

    std::int64_t count() const { return box.size(); }
};

// Of an image's box: the axes after the first two.
Box plane_of(const Box& box) {
    return {Dims(box.first.begin() + 2, box.first.end()), Dims(box.dims.begin() + 2, box.dims.end())};
}

// A plane is an (n, c) pair. Its positions are row-major, as the index tensor's are.
class Pooler {
public:
    Pooler(const op::Resample& pool, const Evaluation& evaluation)
        : pool_(pool),
          evaluation_(evaluation),
          arithmetic_(evaluation.arithmetic),
          x_(evaluation.dims(pool.x)),
          y_(evaluation.dims(pool.y)),
          x_plane_(plane_of(Box::whole(x_))),
          volume_(product(pool.window)) {}

    void forward() const {
        const Summation summation = arithmetic_.summation(volume_, evaluation_.distribution(pool_.x));
        const std::int64_t most = elements_per_tile / divide_up(product(x_), product(y_));
        evaluation_.for_each_tile(
            Grid::fitting(y_, packed_strides(y_), most), [&](const Box& tile) { pool(tile, summation); },
            [&](const Box& tile) { return parts(image_under(tile), tile); });
    }

    void backward() const {
        std::int64_t overlap = 1;
        for (std::size_t i = 0; i < pool_.window.size(); ++i) {
            overlap *= std::min(divide_up(pool_.window[i], pool_.stride[i]), y_[i + 2]);
        }
        const Summation summation = arithmetic_.summation(overlap, evaluation_.distribution(pool_.y));
        Dims granule;
        if (pool_.mode == MaxPool) {  // An index may name any position of its plane.
            check_indices();
            granule = with_rank(x_plane_.dims, x_.size());
        }
        const std::int64_t most = elements_per_tile / divide_up(product(y_), product(x_));
        evaluation_.for_each_tile(
            Grid::fitting(x_, packed_strides(x_), most, granule),
            [&](const Box& tile) { spread(tile, summation); },
            [&](const Box& tile) { return parts(tile, windows_over(tile)); });
    }

private:
    std::vector<Part> parts(const Box& x, const Box& y) const {
        std::vector<Part> all{Part{pool_.x, x}, Part{pool_.y, y}};
        if (pool_.index) {
            all.push_back({*pool_.index, y});
        }
        return all;
    }

    Array read(Uid uid, const Box& box) const {
        return evaluation_.operands.read(uid, box, packed_strides(box.dims));
    }

    // For a box of y, or only of its plane.
    Box image_under(Box box) const {
        const std::size_t first_spatial = box.dims.size() - pool_.window.size();
        for (std::size_t i = 0, axis = first_spatial; i < pool_.window.size(); ++i, ++axis) {
            box.first[axis] = box.first[axis] * pool_.stride[i] - pool_.pre_padding[i];
            box.dims[axis] = (box.dims[axis] - 1) * pool_.stride[i] + pool_.window[i];
        }
        return box.within(first_spatial == 0 ? x_plane_.dims : x_);
    }

    Box windows_over(const Box& x) const {
        Box y = x;
        for (std::size_t i = 0, axis = 2; axis < x_.size(); ++i, ++axis) {
            const Range padded = x.range(axis).shifted(pool_.pre_padding[i]);
            const Range reaching{
                divide_up(std::max<std::int64_t>(padded.first - pool_.window[i] + 1, 0), pool_.stride[i]),
                (padded.end - 1) / pool_.stride[i] + 1};
            y = y.with(axis, pool_.mode == MaxPool ? Range{0, y_[axis]} : reaching);
        }
        return y.within(y_);
    }

    // Visits each window of a box of y in each plane, with its offset there and that plane's in the box of x.
    void for_each_window(const Box& x, const Box& y, const auto& visit) const {
        const Box held = plane_of(x);
        const Box windows = plane_of(y);
        const std::int64_t held_size = held.size();
        const std::int64_t window_count = windows.size();
        const Dims held_strides = packed_strides(held.dims);
        const Dims window_strides = packed_strides(windows.dims);
        for (std::int64_t position = 0; position < window_count; ++position) {
            Box window{index_at(position, windows.dims, window_strides), Dims(windows.dims.size(), 1)};
            std::ranges::transform(window.first, windows.first, window.first.begin(), std::plus{});
            Taps taps{image_under(std::move(window))};
            std::vector<Offsets> axes;
            for (std::size_t i = 0; i < held.dims.size(); ++i) {
                const Range inside = taps.box.range(i).within(held.range(i)).shifted(-held.first[i]);
                axes.push_back(progression(inside.size(), held_strides[i], inside.first * held_strides[i]));
            }
            taps.in_tile = outer_sum(axes);
            for (std::int64_t plane = 0; plane < y.dims[0] * y.dims[1]; ++plane) {
                visit(plane * window_count + position, plane * held_size, taps);
            }
        }
    }

    void pool(const Box& tile, const Summation& summation) const {
        const Box x_box = image_under(tile);
        const Array x = read(pool_.x, x_box);
        Array y = Array::allocate(tile.dims, packed_strides(tile.dims));
        Array index = pool_.index ? Array::allocate(y.dims, y.strides) : Array{};
        for_each_window(x_box, tile, [&](std::int64_t at, std::int64_t plane, const Taps& taps) {
            if (pool_.mode != MaxPool) {
                Bounded total;
                for (const std::int64_t tap : taps.in_tile) {
                    total += element(x, plane + tap);
                }
                set_element(y, at, arithmetic_.rounded(summation(total) / divisor(taps), 2));
                return;
            }
            const Maximum maximum = maximum_of(x, plane, taps);
            // With only padding to choose from, kernels write zero, the lowest number or minus infinity.
            set_element(y, at,
                        maximum.result().value == -infinity && taps.in_tile.empty()
                            ? unknown
                            : arithmetic_.rounded_once(maximum.result()));
            if (pool_.index) {
                set_element(index, at, winner(maximum, x, plane, taps));
            }
        });
        evaluation_.write(pool_.y, tile, std::move(y));
        if (pool_.index) {
            evaluation_.write(*pool_.index, tile, std::move(index));
        }
    }

    void spread(const Box& tile, const Summation& summation) const {
        const Box y_box = windows_over(tile);
        const Array dy = read(pool_.y, y_box);
        const Array index = pool_.mode == MaxPool ? read(*pool_.index, y_box) : Array{};
        std::vector<Bounded> totals(tile.size());
        for_each_window(tile, y_box, [&](std::int64_t at, std::int64_t plane, const Taps& taps) {
            const Bounded gradient = element(dy, at);
            if (pool_.mode != MaxPool) {
                const Bounded share = arithmetic_.rounded(gradient / divisor(taps), 2);
                for (const std::int64_t tap : taps.in_tile) {
                    totals[plane + tap] += share;
                }
                return;
            }
            if (index.values[at] >= 0) {
                totals[plane + static_cast<std::int64_t>(index.values[at])] += gradient;
            }
            // After a tie, it may have gone to any tap.
            for (const std::int64_t tap : index.error(at) > 0 ? taps.in_tile : Offsets()) {
                totals[plane + tap].error += gradient.magnitude + gradient.error;
            }
        });
        Array dx = Array::allocate(tile.dims, packed_strides(tile.dims));
        for (std::int64_t i = 0; i < dx.size(); ++i) {
            set_element(dx, i, summation(totals[i]));
        }
        evaluation_.write(pool_.x, tile, std::move(dx));
    }

    double divisor(const Taps& taps) const {
        return static_cast<double>(pool_.mode == AvgIncludePadding ? volume_
                                                                   : std::max<std::int64_t>(taps.count(), 1));
    }

    bool zero_competes(const Taps& taps) const {
        return pool_.padding != op::Resample::Padding::NegativeInfinity && taps.count() < volume_;
    }

    Maximum maximum_of(const Array& x, std::int64_t plane, const Taps& taps) const {
        Maximum maximum;
        for (const std::int64_t tap : taps.in_tile) {
            maximum.add(element(x, plane + tap));
        }
        if (zero_competes(taps)) {
            maximum.add({0});
        }
        return maximum;
    }

    // In the whole plane, of the tap with this number.
    std::int64_t position_of(const Taps& taps, std::int64_t tap) const {
        std::int64_t position = 0;
        std::int64_t stride = 1;
        for (std::size_t axis = x_plane_.dims.size(); axis-- > 0; stride *= x_plane_.dims[axis]) {
            position += (taps.box.first[axis] + tap % taps.box.dims[axis]) * stride;
            tap /= taps.box.dims[axis];
        }
        return position;
    }

    // The first of the largest taps, with a bound that reaches every other that may win.
    Bounded winner(const Maximum& maximum, const Array& x, std::int64_t plane, const Taps& taps) const {
        if (std::isnan(maximum.result().value)) {
            return unknown;
        }
        const Offsets& all = taps.in_tile;
        const auto first = std::ranges::find(all, maximum.result().value,
                                             [&](std::int64_t tap) { return x.values[plane + tap]; });
        const std::int64_t index = first == all.end() ? no_index : position_of(taps, first - all.begin());
        std::int64_t reach = zero_competes(taps) && maximum.may_be({0}) ? index - no_index : 0;
        for (std::int64_t tap = 0; tap < std::ssize(all); ++tap) {
            if (maximum.may_be(element(x, plane + all[tap]))) {
                reach = std::max(reach, std::abs(position_of(taps, tap) - index));
            }
        }
        return {static_cast<double>(index), static_cast<double>(reach)};
    }

    void check_indices() const {
        const auto is_outside = [size = static_cast<double>(x_plane_.size())](double index) {
            return std::isnan(index) || index < no_index || index >= size;
        };
        if (const std::optional<double> index = evaluation_.operands.find_value(*pool_.index, is_outside)) {
            throw Error(sformat("{} holds {}, which is no position in a plane of {}",
                                evaluation_.tensor(*pool_.index).label(), *index, describe(x_plane_.dims)));
        }
    }

    const op::Resample& pool_;
    const Evaluation& evaluation_;
    const Arithmetic& arithmetic_;
    const Dims& x_;
    const Dims& y_;
    Box x_plane_;
    std::int64_t volume_;
};

}  // namespace

void evaluate(const op::Resample& pool, Evaluation& evaluation) {
    const Pooler pooler(pool, evaluation);
    return pool.backward ? pooler.backward() : pooler.forward();
}

Traits traits_of(const op::Resample& pool, const NodeView& view) {
    const bool is_max = pool.mode == op::Resample::Mode::MaxPool;
    ForwardPass forward;
    if (pool.backward && is_max) {
        op::Resample twin = pool;
        twin.backward = false;
        twin.x = view.spare_uid();
        const Dims& x = view.dims(pool.x);
        forward = {twin, std::vector{pool.index}, Tensor{twin.x, "", DataType::Float, x, packed_strides(x)}};
    }
    // A tile holds at least a window, or the plane that its indices point into.
    constexpr double doubles_per_element = 8;
    const double planes = view.extent(pool.x, 0) * view.extent(pool.x, 1);
    const double x_plane = view.elements(pool.x) / planes;
    const double y_plane = view.elements(pool.y) / planes;
    const auto window = static_cast<double>(product(pool.window));
    const Cost cost{
        .doubles = doubles_per_element *
                   (pool.backward && is_max ? x_plane + y_plane : std::min(window, x_plane + y_plane)),
        .tiles = planes};
    return {feature_if(pool.index && !is_max && !pool.backward, "an index for average pooling"),
            DefaultFills(),
            forward,
            OnIntegers{true, product(pool.window), pool.backward ? pool.y : pool.x},
            cost,
            UpstreamTolerance{1e-5, 1e-3, 1e-2},
            pool.backward && is_max};
}

Stress stress_of(const op::Resample& pool, const NodeView& view) {
    const Uid source = pool.backward ? pool.y : pool.x;
    const bool picks = pool.mode == op::Resample::Mode::MaxPool && !pool.backward;
    // Overlapping windows add their gradients up.
    const auto growth = static_cast<double>(pool.backward ? product(pool.window) : 1);
    const double size = fitting_size(
        view, source,
        fitting_size_of_results(view, (picks ? larger_than_mask_constants : beyond_half) * growth) / growth);
    Stress stress{.operands = {source}, .pass_through_inputs = {source}};
    const auto add = [&](std::string_view what, Draw draw) {
        stress.rounds.push_back({Pass::LargeValues, what, {{source, std::move(draw)}}});
    };
    add("large negative values", uniform(-size, -size / 4));
    add("large positive values", uniform(size / 4, size));
    const Dims& dims = view.dims(source);
    const std::int64_t planes = dims[0] * dims[1];
    const std::int64_t plane_size = product(dims) / planes;
    for (std::int64_t round = 0; picks && round < rounds_for_peaks(planes, plane_size); ++round) {
        add("the extreme in each place", rows_with_peak(plane_size, round * planes, -2, -1, 100));
    }
    return stress;
}

}  // namespace claimgate::numerics
