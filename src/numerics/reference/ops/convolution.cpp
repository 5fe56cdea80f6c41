#include <algorithm>

#include "numerics/reference/ops/contraction.hpp"
#include "numerics/reference/ops/ops.hpp"

// Each direction is a matrix product for each group, read in place from a box of the image that is
// padded with zeros.
namespace claimgate::numerics {
namespace {

constexpr std::size_t first_spatial = 2;

// The offsets of positions along an axis. A step that is never taken may be of any size.
Offsets every(std::int64_t step, std::int64_t count, std::int64_t axis_stride, std::int64_t first = 0) {
    return progression(count, count > 1 ? step * axis_stride : 0, first * axis_stride);
}

// Visits each group that a range of channels reaches, with its part of the range.
void for_each_group(Range channels, std::int64_t group_size,
                    const std::function<void(std::int64_t, Range)>& visit) {
    for (std::int64_t group = channels.first / group_size; group * group_size < channels.end; ++group) {
        visit(group, channels.within({group * group_size, (group + 1) * group_size}));
    }
}

// Slices of the depth: parts of a tensor, but for the axis that counts filters.
Grid slices_of(Dims dims, std::size_t filter_axis, const Dims& granule = {}) {
    dims[filter_axis] = 1;
    return Grid::fitting(dims, packed_strides(dims), Contraction::slice_depth, granule);
}

class Convolver {
public:
    Convolver(const op::Convolution& conv, const Evaluation& evaluation, const OnIntegers& factors)
        : conv_(conv),
          evaluation_(evaluation),
          sums_(evaluation, factors.first, factors.second),
          x_(evaluation.dims(conv.x)),
          w_(evaluation.dims(conv.w)),
          y_(evaluation.dims(conv.y)),
          axes_(x_.size() - first_spatial),
          channels_(w_[1]),
          filters_(w_[0] / (x_[1] / channels_)) {}

    // y[position, filter] sums over taps and channels.
    void forward() const {
        const Grid slices = slices_of(w_, 0);
        const auto operands_of = [&](const Box& y) {
            const Box w = Box::whole(w_).with(0, y.range(1));
            return std::vector{Part{conv_.x, image_under(y, w)}, Part{conv_.w, w}};
        };
        for_each_product_tile(evaluation_, conv_.y, operands_of, slices.size(), [&](const Box& tile) {
            Array y = Array::allocate(tile.dims, channels_last_strides(tile.dims));
            for_each_group(tile.range(1), filters_, [&](std::int64_t /*group*/, Range filters) {
                Contraction sums(evaluation_, y,
                                 positions(tile, y, Dims(axes_, 1), filters.first - tile.first[1]),
                                 filters.size());
                for (std::int64_t slice = 0; slice < slices.size(); ++slice) {
                    const Box w_box = slices[slice].with(0, filters);
                    const Array x = read(conv_.x, image_under(tile, w_box));
                    const Array w = read(conv_.w, w_box);
                    sums.add({x, positions(tile, x, conv_.stride), window(w_box, x)},
                             {w, progression(filters.size(), w.strides[0]), filter(w)});
                }
                sums.finish(sums_);
            });
            return y;
        });
    }

    // dw[tap and channel, filter] sums over positions.
    void weights() const {
        const Grid slices = slices_of(y_, 1);
        const auto operands_of = [&](const Box& w) {
            const Box y = Box::whole(y_).with(1, w.range(0));
            return std::vector{Part{conv_.x, image_under(y, w)}, Part{conv_.y, y}};
        };
        for_each_product_tile(evaluation_, conv_.w, operands_of, slices.size(), [&](const Box& tile) {
            Dims filters_fastest = channels_last_strides(tile.dims);
            filters_fastest[0] = 0;
            Array dw = Array::allocate(tile.dims, dense_strides(tile.dims, filters_fastest));
            for_each_group(tile.range(0), filters_, [&](std::int64_t /*group*/, Range filters) {
                Contraction sums(evaluation_, dw, filter(dw, filters.first - tile.first[0]), filters.size());
                for (std::int64_t slice = 0; slice < slices.size(); ++slice) {
                    const Box y_box = slices[slice].with(1, filters);
                    const Array x = read(conv_.x, image_under(y_box, tile.with(0, filters)));
                    const Array dy = read(conv_.y, y_box);
                    sums.add({x, window(tile, x), positions(y_box, x, conv_.stride)},
                             {dy, progression(filters.size(), 1), positions(y_box, dy, Dims(axes_, 1))});
                }
                sums.finish(sums_);
            });
            return dw;
        });
    }

    // dx[position, channel] sums over taps and filters.
    void data() const {
        Dims all_taps = w_;
        all_taps[0] = 1;
        const Grid slices = slices_of(Box::whole(w_).with(0, {0, filters_}).dims, 1, all_taps);
        const auto operands_of = [&](const Box& x) {
            const Range groups{x.first[1] / channels_, divide_up(x.range(1).end, channels_)};
            const Range filters{groups.first * filters_, groups.end * filters_};
            const Range channels =
                groups.size() > 1 ? Range{0, channels_} : x.range(1).shifted(-groups.first * channels_);
            return std::vector{Part{conv_.y, gradient_over(x, filters)},
                               Part{conv_.w, Box::whole(w_).with(0, filters).with(1, channels)}};
        };
        for_each_product_tile(evaluation_, conv_.x, operands_of, slices.size(), [&](const Box& tile) {
            Array dx = Array::allocate(tile.dims, channels_last_strides(tile.dims));
            for_each_group(tile.range(1), channels_, [&](std::int64_t group, Range channels) {
                std::vector<Contraction> sums;
                for (const Dims& phase : phases_of(tile)) {
                    sums.emplace_back(evaluation_, dx,
                                      positions_in(phase, dx, channels.first - tile.first[1]),
                                      channels.size());
                }
                for (std::int64_t slice = 0; slice < slices.size(); ++slice) {
                    const Range filters = slices[slice].range(0).shifted(group * filters_);
                    add_to_phases(
                        tile, Box::whole(w_).with(0, filters).with(1, channels.shifted(-group * channels_)),
                        sums);
                }
                for (const Contraction& phase : sums) {
                    phase.finish(sums_);
                }
            });
            return dx;
        });
    }

private:
    Array read(Uid uid, const Box& box) const {
        return sums_.read(uid, box, channels_last_strides(box.dims));
    }

    // What some positions of y read of the image and its padding, through part of the filters.
    Box image_under(const Box& y, const Box& w) const {
        Box x = y.with(1, {w.first[0] / filters_ * channels_ + w.first[1],
                           (w.range(0).end - 1) / filters_ * channels_ + w.range(1).end});
        for (std::size_t i = 0, axis = first_spatial; i < axes_; ++i, ++axis) {
            const std::int64_t first_tap =
                conv_.flips_filter() ? w_[axis] - w.range(axis).end : w.first[axis];
            x.first[axis] =
                y.first[axis] * conv_.stride[i] + first_tap * conv_.dilation[i] - conv_.pre_padding[i];
            x.dims[axis] = (y.dims[axis] - 1) * conv_.stride[i] + (w.dims[axis] - 1) * conv_.dilation[i] + 1;
        }
        return x;
    }

    // The positions of dy, and the zeros around it, that reach a box of dx.
    Box gradient_over(const Box& x, Range filters) const {
        Box y = x.with(1, filters);
        for (std::size_t i = 0, axis = first_spatial; i < axes_; ++i, ++axis) {
            const Range padded = x.range(axis).shifted(conv_.pre_padding[i]);
            y.first[axis] =
                padded.first / conv_.stride[i] - (w_[axis] - 1) * conv_.dilation[i] / conv_.stride[i];
            y.dims[axis] = (padded.end - 1) / conv_.stride[i] + 1 - y.first[axis];
        }
        return y;
    }

    // Positions of dx a whole number of strides apart are reached by the same taps, so each such phase is one
    // product. This gives the first position of each in the tile.
    std::vector<Dims> phases_of(const Box& tile) const {
        Dims counts(axes_);
        std::ranges::transform(conv_.stride, std::span(tile.dims).subspan(first_spatial), counts.begin(),
                               std::ranges::min);
        std::vector<Dims> phases(product(counts));
        for (std::int64_t i = 0; i < std::ssize(phases); ++i) {
            phases[i] = index_at(i, counts, packed_strides(counts));
        }
        return phases;
    }

    Offsets positions_in(const Dims& phase, const Array& dx, std::int64_t origin) const {
        std::vector<Offsets> lists{progression(dx.dims[0], dx.strides[0], origin)};
        for (std::size_t i = 0, axis = first_spatial; i < axes_; ++i, ++axis) {
            const std::int64_t count = divide_up(dx.dims[axis] - phase[i], conv_.stride[i]);
            lists.push_back(every(conv_.stride[i], count, dx.strides[axis], phase[i]));
        }
        return outer_sum(lists);
    }

    void add_to_phases(const Box& tile, const Box& w_box, std::vector<Contraction>& sums) const {
        const Box y_box = gradient_over(tile, w_box.range(0));
        const Array dy = read(conv_.y, y_box);
        const Array w = read(conv_.w, w_box);
        auto sum = sums.begin();
        for (const Dims& phase : phases_of(tile)) {
            std::vector<Offsets> dy_rows{progression(dy.dims[0], dy.strides[0])};
            std::vector<Offsets> dy_taps(axes_);
            std::vector<Offsets> w_taps(axes_);
            for (std::size_t i = 0, axis = first_spatial; i < axes_; ++i, ++axis) {
                const std::int64_t stride = conv_.stride[i];
                const std::int64_t start = tile.first[axis] + phase[i] + conv_.pre_padding[i];
                dy_rows.push_back(
                    progression(divide_up(tile.dims[axis] - phase[i], stride), dy.strides[axis]));
                const Offsets all_taps = taps(w, axis);
                for (std::int64_t tap = 0; tap < w_[axis]; ++tap) {
                    if (const std::int64_t reach = tap * conv_.dilation[i];
                        reach % stride == start % stride) {
                        dy_taps[i].push_back(((start - reach) / stride - y_box.first[axis]) *
                                             dy.strides[axis]);
                        w_taps[i].push_back(all_taps[tap]);
                    }
                }
            }
            dy_taps.push_back(progression(w.dims[0], 1));
            w_taps.push_back(progression(w.dims[0], w.strides[0]));
            (sum++)->add({dy, outer_sum(dy_rows), outer_sum(dy_taps)},
                         {w, progression(w.dims[1], 1), outer_sum(w_taps)});
        }
    }

    // For each position in a box of y: where it is in an array, or where its window starts.
    Offsets positions(const Box& y, const Array& array, const Dims& steps, std::int64_t origin = 0) const {
        std::vector<Offsets> lists{progression(y.dims[0], array.strides[0], origin)};
        for (std::size_t i = 0; i < axes_; ++i) {
            lists.push_back(every(steps[i], y.dims[first_spatial + i], array.strides[first_spatial + i]));
        }
        return outer_sum(lists);
    }

    // The taps and channels of one window in the image, and in the same order, of one filter.
    Offsets window(const Box& w, const Array& x) const {
        std::vector<Offsets> lists;
        lists.reserve(axes_ + 1);
        for (std::size_t i = 0; i < axes_; ++i) {
            lists.push_back(
                every(conv_.dilation[i], w.dims[first_spatial + i], x.strides[first_spatial + i]));
        }
        lists.push_back(progression(w.dims[1], x.strides[1]));
        return outer_sum(lists);
    }

    Offsets filter(const Array& w, std::int64_t origin = 0) const {
        std::vector<Offsets> lists;
        lists.reserve(axes_ + 1);
        for (std::size_t axis = first_spatial; axis < w_.size(); ++axis) {
            lists.push_back(taps(w, axis));
        }
        lists.push_back(progression(w.dims[1], w.strides[1], origin));
        return outer_sum(lists);
    }

    Offsets taps(const Array& w, std::size_t axis) const {
        Offsets offsets = progression(w.dims[axis], w.strides[axis]);
        if (conv_.flips_filter()) {
            std::ranges::reverse(offsets);
        }
        return offsets;
    }

    const op::Convolution& conv_;
    const Evaluation& evaluation_;
    Sums sums_;
    const Dims& x_;
    const Dims& w_;
    const Dims& y_;
    std::size_t axes_;
    std::int64_t channels_;  // Of one group.
    std::int64_t filters_;   // Of one group.
};

}  // namespace

void evaluate(const op::Convolution& conv, Evaluation& evaluation) {
    const bool is_for_weights = conv.direction == op::Convolution::Direction::Weights;
    evaluation.doubt_non_finite_from(is_for_weights ? conv.y : conv.w);
    const Convolver convolver(conv, evaluation,
                              traits_of(evaluation.operands.graph(), evaluation.node).on_integers);
    switch (conv.direction) {
    case op::Convolution::Direction::Forward:
        return convolver.forward();
    case op::Convolution::Direction::Data:
        return convolver.data();
    case op::Convolution::Direction::Weights:
        return convolver.weights();
    }
}

Traits traits_of(const op::Convolution& conv, const NodeView& view) {
    const Dims& x = view.dims(conv.x);
    const Dims& w = view.dims(conv.w);
    const Dims& y = view.dims(conv.y);
    // A dilated window can be far larger than any tensor, and so can a slice of a weight gradient's windows.
    const bool is_for_weights = conv.direction == op::Convolution::Direction::Weights;
    const Dims slice = slices_of(y, 1).tile();
    double window = static_cast<double>(divide_up(Contraction::slice_depth, product(w) / w[0] / w[1]));
    for (std::size_t i = 0, axis = first_spatial; axis < w.size(); ++i, ++axis) {
        window *= static_cast<double>((w[axis] - 1) * conv.dilation[i] + 1 +
                                      (is_for_weights ? (slice[axis] - 1) * conv.stride[i] : 0));
    }
    const Cost cost{.multiply_adds = view.elements(conv.y) * view.lines(conv.w, 0), .doubles = window};
    const auto with = [&](const OnIntegers& sums, const UpstreamTolerance& tolerance) {
        return Traits{Feature(), DefaultFills(), ForwardPass(), sums, cost, tolerance};
    };
    if (conv.direction == op::Convolution::Direction::Forward) {
        return with({true, product(w) / w[0], conv.x, conv.w}, {1e-5, 1e-1, 1e-1});
    }
    if (is_for_weights) {
        return with({true, product(y) / y[1], conv.x, conv.y}, {2e-4, 2e-1, 2e-1});
    }
    return with({true, product(w) / x[1], conv.y, conv.w}, {8.5e-6, 2e-2, 2e-2});
}

Stress stress_of(const op::Convolution& conv, const NodeView& view) {
    const OnIntegers sums = traits_of(conv, view).on_integers;
    return stress_of_products(view, sums.first, *sums.second, sums.terms);
}

}  // namespace claimgate::numerics
