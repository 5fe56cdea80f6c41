#include "onednn/lowering.hpp"

#include <algorithm>
#include <utility>

#include "base/checked.hpp"

namespace claimgate::onednn {
namespace {

Call copy(const View& from, const View& to) {
    return {Reorder{}, {{DNNL_ARG_SRC, from}}, {{DNNL_ARG_DST, to}}};
}

void require_count(const View& view, const Dims& dims) {
    if (view.element_count() != product(dims)) {
        throw sdk::Refusal(CLAIMGATE_INVALID_GRAPH, sformat("a tensor of dims {} cannot serve as one of {}",
                                                            describe(view.dims), describe(dims)));
    }
}

}  // namespace

Lowering::Lowering(const Graph& graph, const sdk::LateScalars& known, int major_version)
    : sdk::Lowering(graph, known, "oneDNN"),
      major_version_(major_version),
      quantised_(quantised_operands(graph, /*takes_scales=*/major_version >= 3)) {
    program_.blocks.reserve(graph.tensors.size());
    for (const Tensor& tensor : graph.tensors) {
        program_.blocks.push_back(tensor.is_virtual ? Block{.temporary_bytes = tensor.storage_bytes()}
                                                    : Block{tensor.uid});
    }
}

Program Lowering::run() && {
    if (graph().native != nullptr && graph().native->onednn) {
        lower_native(*this, *graph().native->onednn);
        return std::move(program_);
    }
    while (take_node()) {
        if (quantised_.absorbed.contains(&node())) {
            continue;
        }
        if (node().compute_type == DataType::Double) {
            sdk::decline("oneDNN does not compute in double on a CPU");
        }
        sdk::dispatch(*this);
        for (Call& pending : std::exchange(copies_out_, {})) {
            add(std::move(pending));
        }
    }
    program_.late_scalars = late_scalars();
    program_.not_as_logged = graph().native != nullptr ? graph().native->not_as_logged : "";
    return std::move(program_);
}

View Lowering::view(Uid uid) {
    const Tensor& tensor = graph().tensor(uid);
    if (tensor.baked) {
        View constant = temporary(DataType::Float, tensor.dims);
        add(Formula{constant, {}, [value = scalar(uid)](const auto&) { return value; }});
        return constant;
    }
    View whole{static_cast<Storage>(&tensor - graph().tensors.data()), tensor.type, tensor.dims,
               tensor.strides};
    if (tensor.is_virtual && tensor.storage_elements() < tensor.element_count()) {
        // Having no buffer, a virtual tensor need not have strides that keep its elements apart.
        program_.blocks[whole.storage].temporary_bytes =
            checked_multiply(tensor.element_count(), element_size(tensor.type));
        return whole.packed();
    }
    tidy_unit_strides(whole);
    return whole;
}

View Lowering::temporary(DataType type, const Dims& dims) {
    program_.blocks.push_back({.temporary_bytes = checked_multiply(product(dims), element_size(type))});
    return {program_.blocks.size() - 1, type, dims, packed_strides(dims)};
}

View Lowering::temporary_like(const View& model) {
    const Tensor shape{.type = model.type, .dims = model.dims, .strides = model.strides};
    View twin = temporary(model.type, model.dims);
    if (shape.storage_elements() == shape.element_count()) {
        twin.strides = model.strides;
    }
    return twin;
}

View Lowering::read_as(const View& source, DataType type, const Dims& dims) {
    require_count(source, dims);
    if (const auto same = source.dims == dims ? source : source.reshaped(dims); same && source.type == type) {
        return *same;
    }
    const View staged = temporary(type, source.dims);
    add(copy(source, staged));
    return *staged.reshaped(dims);
}

View Lowering::write_as(const View& target, DataType type, const Dims& dims) {
    require_count(target, dims);
    if (const auto same = target.dims == dims ? target : target.reshaped(dims); same && target.type == type) {
        return *same;
    }
    const View staged = temporary(type, target.dims);
    copies_out_.push_back(copy(staged, target));
    return *staged.reshaped(dims);
}

View Lowering::read_floats(Uid uid, std::int64_t count) {
    View floats = read_as(view(uid), DataType::Float, {count});
    if (!floats.is_packed()) {
        const View spaced = std::exchange(floats, temporary(DataType::Float, {count}));
        add(copy(spaced, floats));
    }
    return floats.packed();
}

View Lowering::write_floats(Uid uid, std::int64_t count) {
    View floats = write_as(view(uid), DataType::Float, {count});
    if (!floats.is_packed()) {
        const View spaced = std::exchange(floats, temporary(DataType::Float, {count}));
        copies_out_.push_back(copy(floats, spaced));
    }
    return floats.packed();
}

const op::Pointwise* Lowering::fusable_reader(Uid result) const {
    const Tensor& tensor = graph().tensor(result);
    if (next_node() == nullptr || !tensor.is_virtual) {
        return nullptr;
    }
    const Node& next = *next_node();
    const auto* pointwise = std::get_if<op::Pointwise>(&next.op);
    const auto reads = [&](const Node& node) { return std::ranges::count(node.reads, result); };
    const bool fits =
        pointwise != nullptr && reads(next) == 1 && std::ranges::count_if(graph().nodes, reads) == 1 &&
        next.compute_type != DataType::Double && graph().tensor(pointwise->out).dims == tensor.dims &&
        !quantised_.absorbed.contains(&next);
    return fits ? pointwise : nullptr;
}

void Lowering::add_factors(Call& call, Uid source, Uid weights) {
    const auto operand = [&](Uid uid) {
        const auto found = quantised_.by_result.find(uid);
        return found != quantised_.by_result.end() ? found->second : Dequantised{uid};
    };
    const std::array factors{std::pair{DNNL_ARG_SRC, operand(source)},
                             std::pair{DNNL_ARG_WEIGHTS, operand(weights)}};
    for (const auto& [argument, factor] : factors) {
        call.inputs.push_back({argument, view(factor.integers)});
    }
    for (const auto& [argument, factor] : factors) {
        if (factor.zero_point) {
            call.inputs.push_back(
                {zero_points_of | argument, read_as(view(*factor.zero_point), DataType::Int32, {1})});
        }
        if (factor.scale) {
            call.inputs.push_back({scales_of | argument,
                                   read_floats(*factor.scale, tensor(*factor.scale).element_count()), "",
                                   factor.scale_mask});
        }
    }
}

void decline_rank_above(std::size_t limit, const View& view, std::string_view primitive) {
    if (view.rank() > limit) {
        sdk::decline(sformat("oneDNN's {} takes at most {} axes, not {}", primitive, limit, view.rank()));
    }
}

DataType common_type(std::initializer_list<DataType> types) {
    const DataType first = *types.begin();
    if (std::ranges::all_of(types, [&](DataType type) { return type == first; })) {
        return first;
    }
    if (!std::ranges::all_of(types, is_floating)) {
        sdk::decline("oneDNN does not mix integer types with others in this operation");
    }
    return DataType::Float;
}

Program lower(const Graph& graph, int major_version, const sdk::LateScalars& known) {
    return sdk::lowered<Lowering>(graph, known, major_version);
}

}  // namespace claimgate::onednn
