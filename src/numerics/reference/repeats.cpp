#include "numerics/reference/repeats.hpp"

#include <cstring>
#include <numeric>
#include <ranges>

#include "numerics/reference/evaluation.hpp"
#include "numerics/reference/ops/traits.hpp"

namespace claimgate::numerics {
namespace {

Repeats axes_of_one_operand(const Graph& graph, const Node& node) {
    if (const auto* matmul = std::get_if<op::Matmul>(&node.op)) {
        const std::size_t last = graph.tensor(matmul->c).rank() - 1;
        return {{matmul->a, last - 1, matmul->c, last - 1}, {matmul->b, last, matmul->c, last}};
    }
    const auto* conv = std::get_if<op::Convolution>(&node.op);
    if (conv == nullptr) {
        return {};
    }
    // With groups, equal filters would meet other channels.
    const bool has_groups = graph.tensor(conv->x).dims[1] != graph.tensor(conv->w).dims[1];
    if (conv->direction == op::Convolution::Direction::Weights) {
        return has_groups ? Repeats() : Repeats{{conv->y, 1, conv->w, 0}, {conv->x, 1, conv->w, 1}};
    }
    Repeats axes = conv->direction == op::Convolution::Direction::Forward
                       ? Repeats{{conv->x, 0, conv->y, 0}, {conv->w, 0, conv->y, 1}}
                       : Repeats{{conv->y, 0, conv->x, 0}, {conv->w, 1, conv->x, 1}};
    axes.resize(has_groups ? 1 : 2);
    return axes;
}

bool is_drawn_for_one_use(const Graph& graph, const Tensor& tensor) {
    std::int64_t uses = 0;
    for (const Node& node : graph.nodes) {
        uses += std::ranges::count(node.reads, tensor.uid) + std::ranges::count(node.writes, tensor.uid);
    }
    return uses == 1 && !tensor.baked && !tensor.view && tensor.pinned_values.empty() &&
           !tensor.overlaps_itself();
}

// The offsets of a box's elements, as rows along the fastest axis.
struct RowOffsets {
    Offsets starts;
    Offsets within;
};

// `index_at` gives the index at which each index of an axis is found. The `order` is that of the strides to
// follow.
RowOffsets offsets_in_rows(const Box& box, const Dims& order, const Dims& strides, const auto& index_at) {
    std::vector<Offsets> lists{{0}};
    const std::vector<std::size_t> axes = fastest_first(order);
    for (const std::size_t axis : std::views::reverse(axes)) {
        Offsets offsets = progression(box.dims[axis], 1, box.first[axis]);
        for (std::int64_t& offset : offsets) {
            offset = index_at(axis, offset) * strides[axis];
        }
        lists.insert(offsets.size() > 1 ? lists.end() : lists.begin(), std::move(offsets));
    }
    Offsets within = std::move(lists.back());
    lists.pop_back();
    return {outer_sum(lists), std::move(within)};
}

template <std::size_t size>
void copy_elements(const RowOffsets& from, const RowOffsets& to, std::byte* buffer) {
    for (std::size_t row = 0; row < to.starts.size(); ++row) {
        const std::byte* source = buffer + from.starts[row] * size;
        std::byte* target = buffer + to.starts[row] * size;
        const std::int64_t* sources = from.within.data();
        for (const std::int64_t offset : to.within) {
            std::memcpy(target + offset * size, source + *sources++ * size, size);
        }
    }
}

}  // namespace

Repeats repeats_for(const Graph& graph, const Node& node, const std::set<Uid>& fixed,
                    std::int64_t least_distinct, const Random& random) {
    constexpr double small_product = 5e7;
    constexpr double most_multiply_adds = 2e10;
    // The original lines must fit in a tile.
    constexpr std::int64_t usual_distinct = 256;
    constexpr std::int64_t most_distinct = 1024;
    const double all_work = traits_of(graph, node).cost.multiply_adds;
    if (all_work <= small_product || least_distinct > most_distinct) {
        return {};
    }
    Repeats repeats = axes_of_one_operand(graph, node);
    std::erase_if(repeats, [&](const Repeat& each) {
        return fixed.contains(each.operand) || !is_drawn_for_one_use(graph, graph.tensor(each.operand));
    });
    const Tensor& result = graph.tensor(node.writes.front());
    const auto extent = [&](const Repeat& each) { return result.dims[each.result_axis]; };
    const auto work = [&] {
        return std::accumulate(
            repeats.begin(), repeats.end(), all_work, [&](double left, const Repeat& each) {
                return left * static_cast<double>(each.distinct) / static_cast<double>(extent(each));
            });
    };
    for (Repeat& each : repeats) {
        each.distinct = std::min(extent(each), std::max(usual_distinct, least_distinct));
    }
    // Until the small product takes no longer than comparing the large one.
    while (!repeats.empty() &&
           work() > multiply_adds_per_element * static_cast<double>(result.element_count())) {
        Repeat& largest = *std::ranges::max_element(repeats, {}, &Repeat::distinct);
        if (largest.distinct < 2 * least_distinct) {
            break;
        }
        largest.distinct /= 2;
    }
    std::erase_if(repeats, [&](const Repeat& each) { return each.distinct == extent(each); });
    for (Repeat& each : repeats) {
        each.originals = progression(extent(each), 1);
        const Random own = random.branch(each.operand);
        for (std::int64_t line = each.distinct; line < extent(each); ++line) {
            each.originals[line] = own.below(each.distinct, line);
        }
    }
    return work() <= most_multiply_adds ? repeats : Repeats();
}

void copy_lines(const Tensor& operand, const Repeat& repeat, std::span<std::byte> bytes) {
    const std::size_t repeated_axis = repeat.operand_axis;
    Dims copies = operand.dims;
    copies[repeated_axis] -= repeat.distinct;
    const Grid tiles = Grid::fitting(copies, operand.strides, 8 * elements_per_tile);
    for_each_task(tiles.size(), [&](std::int64_t number) {
        Box box = tiles[number];
        box.first[repeated_axis] += repeat.distinct;
        const RowOffsets to = offsets_in_rows(box, operand.strides, operand.strides,
                                              [](std::size_t, std::int64_t index) { return index; });
        const RowOffsets from =
            offsets_in_rows(box, operand.strides, operand.strides, [&](std::size_t axis, std::int64_t index) {
                return axis == repeated_axis ? repeat.originals[index] : index;
            });
        switch (element_size(operand.type)) {
        case 1:
            return copy_elements<1>(from, to, bytes.data());
        case 2:
            return copy_elements<2>(from, to, bytes.data());
        case 4:
            return copy_elements<4>(from, to, bytes.data());
        default:
            return copy_elements<sizeof(double)>(from, to, bytes.data());
        }
    });
}

Array repeated(const Array& originals, const Dims& first, const Repeats& repeats, const Box& box,
               const Dims& order) {
    Array array = Array::allocate(box.dims, dense_strides(box.dims, order));
    array.sum_roundings = originals.sum_roundings;
    const RowOffsets from =
        offsets_in_rows(box, array.strides, originals.strides, [&](std::size_t axis, std::int64_t index) {
            const auto repeat = std::ranges::find(repeats, axis, &Repeat::result_axis);
            return repeat != repeats.end() ? repeat->originals[index] : index - first[axis];
        });
    for (const auto part : {&Array::values, &Array::errors}) {
        double* target = (array.*part).data();
        for (const std::int64_t start : from.starts) {
            const double* source = (originals.*part).data() + start;
            for (const std::int64_t offset : from.within) {
                *target++ = source[offset];
            }
        }
    }
    return array;
}

}  // namespace claimgate::numerics
