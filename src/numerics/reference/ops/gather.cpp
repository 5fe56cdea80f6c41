#include "numerics/reference/ops/ops.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

// `list` with one entry in place of those in `axes`.
Dims collapsed(Dims list, Range axes, std::int64_t entry) {
    list.insert(list.erase(list.begin() + axes.first, list.begin() + axes.end), entry);
    return list;
}

void gather_tile(const op::Gather& gather, const Evaluation& evaluation, const Box& box) {
    const Range axes{gather.axis, gather.axis + std::ssize(evaluation.dims(gather.indices))};
    const auto on_those_axes = [&](const Dims& list) {
        return Dims(list.begin() + axes.first, list.begin() + axes.end);
    };
    const Box of_indices{on_those_axes(box.first), on_those_axes(box.dims)};
    const Array indices =
        evaluation.operands.read(gather.indices, of_indices, packed_strides(of_indices.dims));

    Array y = Array::allocate(box.dims, packed_strides(box.dims));
    // The same array, with one axis for all the indices.
    const Dims dims = std::exchange(y.dims, collapsed(y.dims, axes, indices.size()));
    y.strides = packed_strides(y.dims);
    for (std::int64_t i = 0; i < indices.size(); ++i) {
        const Box slice{collapsed(box.first, axes, static_cast<std::int64_t>(indices.values[i])),
                        collapsed(box.dims, axes, 1)};
        Dims first(y.dims.size(), 0);
        first[gather.axis] = i;
        place(evaluation.operands.read(gather.x, slice), first, y);
    }
    y.dims = dims;
    y.strides = packed_strides(dims);
    evaluation.write(gather.y, box, std::move(y));
}

}  // namespace

void evaluate(const op::Gather& gather, Evaluation& evaluation) {
    const std::int64_t extent = evaluation.dims(gather.x)[gather.axis];
    const auto is_outside = [&](double index) { return index < 0 || index >= static_cast<double>(extent); };
    if (const std::optional<double> index = evaluation.operands.find_value(gather.indices, is_outside)) {
        throw Error(sformat("{} holds {}, which is not an index from 0 to {}",
                            evaluation.tensor(gather.indices).label(), *index, extent - 1));
    }
    const Dims& dims = evaluation.dims(gather.y);
    evaluation.for_each_tile(Grid::fitting(dims, packed_strides(dims), elements_per_tile),
                             [&](const Box& box) { gather_tile(gather, evaluation, box); });
}

Traits traits_of(const op::Gather& gather, const NodeView& view) {
    return {feature_if(!is_wide_integer(view.type(gather.indices)),
                       "a gather whose indices are not int32 or int64"),
            DefaultFills{{gather.indices, UniformFill{0, view.extent(gather.x, gather.axis) - 1}}},
            ForwardPass(),
            OnIntegers(),
            Cost(),
            UpstreamTolerance(),
            true};
}

Stress stress_of(const op::Gather& gather, const NodeView& view) {
    const double size = fitting_size(view, gather.x, fitting_size_of_results(view, beyond_half));
    return {{Round{Pass::LargeValues, "large values", {{gather.x, uniform(-size, size)}}}},
            {gather.x},
            {gather.x}};
}

}  // namespace claimgate::numerics
