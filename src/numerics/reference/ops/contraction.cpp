#include "numerics/reference/ops/contraction.hpp"

#include <ranges>

#include "os/system.hpp"

namespace claimgate::numerics {
namespace {

// With their operands, a product's tiles fill a core's share of the last cache. In smaller ones, the time
// would go to widening the same operands again and again.
constexpr double doubles_per_product_tile = 1 << 20;
// Below this, sharing a tile among cores costs more than it gains.
constexpr double operands_worth_sharing = 1 << 20;

double size_of(const std::vector<Part>& parts) {
    double size = 0;
    for (const Part& part : parts) {
        double elements = 1;  // A padded box may hold more than an integer counts.
        for (const std::int64_t extent : part.box.dims) {
            elements *= static_cast<double>(extent);
        }
        size += elements;
    }
    return size;
}

// The tile that is half as long on one axis, and holds the least for each of its elements. Nothing if no half
// holds much less than the whole. An axis with repeats stays whole.
std::optional<Dims> best_half(const Dims& tile, const Dims& strides, const Repeats& repeats,
                              const std::function<double(const Dims&)>& held) {
    constexpr double worth_halving = 0.9;
    constexpr double worth_a_faster_axis = 0.98;
    std::optional<Dims> best;
    double least = infinity;
    const std::vector<std::size_t> axes = fastest_first(strides);
    for (const std::size_t axis : std::views::reverse(axes)) {
        if (std::ranges::count(repeats, axis, &Repeat::result_axis) > 0) {
            continue;
        }
        Dims half = tile;
        half[axis] = divide_up(tile[axis], 2);
        const double for_each_element = held(half) / static_cast<double>(product(half));
        if (held(half) < worth_halving * held(tile) && for_each_element < worth_a_faster_axis * least) {
            least = for_each_element;
            best = std::move(half);
        }
    }
    return best;
}

// Writes every part of the result that repeats this box of its original lines.
void write_copies(const Evaluation& evaluation, const Tensor& result, const Repeats& repeats, const Box& box,
                  const Array& originals) {
    Dims all = box.dims;
    for (const Repeat& repeat : repeats) {
        all[repeat.result_axis] = result.dims[repeat.result_axis];
    }
    const Grid tiles = Grid::fitting(all, result.strides, elements_per_tile);
    for_each_task(tiles.size(), [&](std::int64_t number) {
        Box tile = tiles[number];
        std::ranges::transform(tile.first, box.first, tile.first.begin(), std::plus{});
        evaluation.write(result.uid, tile, repeated(originals, box.first, repeats, tile, result.strides));
    });
}

}  // namespace

Extent Extent::of(const Norms& norms) {
    // Squares can underflow where the numbers do not.
    return {norms.sum, norms.largest < 1e-150 ? norms.sum : std::sqrt(norms.squares), norms.largest};
}

LineSizes& LineSizes::add(const Lines& slice) {
    add_row_norms(slice.matrix(), values_);
    if (!slice.array.errors.empty()) {
        errors_.resize(values_.size());
        add_row_norms({slice.array.errors.data(), slice.lines, slice.depth}, errors_);
    }
    return *this;
}

std::vector<Line> LineSizes::all() const {
    std::vector<Line> lines(values_.size());
    for (std::size_t i = 0; i < lines.size(); ++i) {
        lines[i] = (*this)[i];
    }
    return lines;
}

Contraction::Contraction(const Evaluation& evaluation, Array& result, Offsets rows, std::int64_t columns)
    : evaluation_(evaluation),
      result_(result),
      rows_(std::move(rows)),
      columns_(progression(columns, 1)),
      row_sizes_(rows_.size()),
      column_sizes_(columns) {}

void Contraction::add(const Lines& rows, const Lines& columns) {
    row_sizes_.add(rows);
    column_sizes_.add(columns);
    evaluation_.multiply(rows.matrix(), columns.matrix().transposed(),
                         {result_.values.data(), rows_, columns_},
                         terms_ == 0 ? Update::Overwrite : Update::Accumulate);
    terms_ += std::ssize(rows.depth);
}

void Contraction::finish(const Sums& sums) const {
    const Summation summation = sums.summation(terms_, sums.distribution());
    result_.sum_roundings = std::max(result_.sum_roundings, summation.roundings_of_addend());
    const std::vector<Line> columns = column_sizes_.all();
    const std::size_t count = columns.size();
    // Each norm of all columns in a row, so that they load as vectors.
    std::vector<double> norms(3 * count);
    for (std::size_t j = 0; j < count; ++j) {
        norms[j] = columns[j].values.norm1;
        norms[count + j] = columns[j].values.norm2;
        norms[2 * count + j] = columns[j].values.largest;
    }
    std::vector<double> inherited(count);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
        const Line row = row_sizes_[i];
        for (std::size_t j = 0; (row_sizes_.has_errors() || column_sizes_.has_errors()) && j < count; ++j) {
            inherited[j] = row.error_against(columns[j]);
        }
        const auto set_errors = [&]<bool is_plain>() {
            vectorized([summation, count, own = row.values, other = norms.data(),
                        from_operands = inherited.data(), values = &result_.values[rows_[i]],
                        errors = &result_.errors[rows_[i]]] {
                for (std::size_t j = 0; j < count; ++j) {
                    const Extent column{other[j], other[count + j], other[2 * count + j]};
                    errors[j] = summation.error<is_plain>(
                        {values[j], from_operands[j], dot_limit(own, column)}, norm_limit(own, column));
                }
            });
        };
        summation.is_plain() ? set_errors.operator()<true>() : set_errors.operator()<false>();
        for (std::size_t j = 0; sums.rules().transform > 0 && j < count; ++j) {
            result_.errors[rows_[i] + static_cast<std::int64_t>(j)] +=
                sums.transform_error(columns[j].values.norm2);
        }
    }
}

void for_each_product_tile(const Evaluation& evaluation, Uid result, const PartsOf& operands_of,
                           std::int64_t slices, const std::function<Array(const Box&)>& compute) {
    const Tensor& whole = evaluation.tensor(result);
    static const Repeats none;
    const Repeats& repeats = evaluation.repeats() != nullptr ? *evaluation.repeats() : none;
    Dims computed = whole.dims;
    for (const Repeat& repeat : repeats) {
        computed[repeat.result_axis] = repeat.distinct;
    }
    const auto read_by = [&](const Dims& tile) { return size_of(operands_of(Box::whole(tile))); };
    // A sample is spread the wider, the less each tile reads.
    const auto held = [&](const Dims& tile) {
        // The result is swept several times, so it should stay in a nearer cache.
        constexpr double weight_of_a_result = 6;
        return weight_of_a_result * static_cast<double>(product(tile)) +
               read_by(tile) / static_cast<double>(evaluation.is_sampled() ? 1 : slices);
    };
    const auto leaves_cores_idle = [&](const Dims& tile) {
        static const std::int64_t cores = os::usable_cores();
        return !evaluation.is_sampled() && Grid(computed, tile).size() < cores &&
               read_by(tile) > operands_worth_sharing;
    };
    Dims tile = computed;
    while (held(tile) > doubles_per_product_tile || leaves_cores_idle(tile)) {
        std::optional<Dims> half = best_half(tile, whole.strides, repeats, held);
        if (!half) {
            break;
        }
        tile = std::move(*half);
    }
    const auto compute_and_write = [&](const Box& box) {
        repeats.empty() ? evaluation.write(result, box, compute(box))
                        : write_copies(evaluation, whole, repeats, box, compute(box));
    };
    evaluation.for_each_tile(Grid(computed, tile), compute_and_write, [&](const Box& box) {
        std::vector<Part> parts = operands_of(box);
        parts.push_back({result, box});
        return parts;
    });
}

}  // namespace claimgate::numerics
