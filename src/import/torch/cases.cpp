#include "import/torch/cases.hpp"

#include "graph/native.hpp"

namespace claimgate::importing {
namespace {

std::multiset<std::pair<std::int64_t, std::int64_t>> axes_of(const Dims& dims, const Dims& strides) {
    std::multiset<std::pair<std::int64_t, std::int64_t>> axes;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] > 1) {
            axes.emplace(dims[axis], strides[axis]);
        }
    }
    return axes;
}

// A rule either keeps a value's axes, in any order, or reads it as if it were dense.
void bind(onnx::Tensor& value, const Tensor& tensor) {
    if (tensor.strides == packed_strides(tensor.dims) &&
        axes_of(tensor.dims, tensor.strides) != axes_of(*value.dims, value.strides)) {
        value.strides = packed_strides(*value.dims);
    }
    value.uid = tensor.uid;
    value.type = onnx::type_of(tensor.type);
}

std::string bound_form(onnx::Model form, TorchLowering& lowering) {
    for (const auto& [uid, name] : lowering.values) {
        auto& list = lowering.is_written(uid) ? form.graph.outputs : form.graph.inputs;
        const auto value = std::ranges::find(list, name, &onnx::Tensor::name);
        require_expressible(value != list.end(), no_equivalent);
        bind(*value, lowering[uid]);
    }
    std::erase_if(form.graph.outputs, [](const onnx::Tensor& output) { return !output.uid; });
    return native_json_of(form);
}

Uid add_tensor_for(CaseBuilder& builder, onnx::Tensor& value, const std::string& name) {
    const DataType type = onnx::data_type_of(value.type);
    require_expressible(type != DataType::Unset,
                        sformat("graphs have no {}", native::torch_name_of(value.type)));
    return *(value.uid = builder.input(name, raised_to_rank({type, *value.dims, value.strides}, 1)));
}

void apply_fill(CaseBuilder& builder, Uid uid, const json::Value& fill) {
    if (fill.given("values") == nullptr) {
        return builder.draw_from(uid, fill["low"].number(), fill["high"].number());
    }
    std::vector<double> numbers;
    for (const json::Value& item : fill["values"].items()) {
        numbers.push_back(item.is_string() ? parse_number(item.string()).value_or(0) : item.number());
    }
    builder.fill_with(uid, std::move(numbers));
}

std::string output_name(const onnx::Tensor& output, const native::TorchValues& values) {
    if (!output.gradient_of.empty()) {
        return "gradient of " + values.at(output.gradient_of).label;
    }
    return output.label.empty() ? "result" : output.label;
}

}  // namespace

std::vector<Candidate> cases_in_our_ops(const onnx::Model& form) {
    const native::TorchValues values = native::values_of(form);
    const TorchCall call(form.graph.nodes.at(0), values);
    std::vector<Candidate> cases;
    for (TorchLowering& lowering : lower(call)) {
        if (lowering.is_the_call()) {
            lowering.set_native(bound_form(form, lowering));
        }
        cases.emplace_back(lowering.candidate()).label = call.name();
    }
    return cases;
}

Candidate program_case(onnx::Model form, const std::string& type, const json::Value& fills,
                       const json::Value* kernel) {
    CaseBuilder builder;
    std::vector<Uid> reads;
    std::vector<Uid> writes;
    for (auto* list : {&form.graph.inputs, &form.graph.constants}) {
        for (onnx::Tensor& input : *list) {
            if (product(*input.dims) == 0) {
                continue;
            }
            reads.push_back(add_tensor_for(builder, input, input.label.empty() ? "x" : input.label));
            if (const json::Value* fill = fills.is_null() ? nullptr : fills.given(input.name)) {
                apply_fill(builder, reads.back(), *fill);
            }
        }
    }
    const native::TorchValues values = native::values_of(form);
    for (onnx::Tensor& output : form.graph.outputs) {
        if (product(*output.dims) > 0) {
            // A kernel is given the buffer of an argument that it changes.
            output.strides = kernel != nullptr ? output.strides : packed_strides(*output.dims);
            writes.push_back(add_tensor_for(builder, output, output_name(output, values)));
        }
    }
    builder.add_opaque(type, reads, writes);
    builder.set_native(native_json_of(form, kernel));
    Candidate candidate = builder.candidate();
    if (fills.is_null()) {
        candidate.depth = {Level::Buildable, "it is not known which values are valid for one of its inputs"};
    } else if (candidate.depth.level == Level::Executable && !writes.empty()) {
        candidate.depth = {};
    }
    return candidate;
}

std::optional<double> arithmetic_of(const TorchCall& call, const native::TorchValues& values,
                                    bool is_pointwise) {
    // Besides those that PyTorch calls pointwise, these take a few steps for each element.
    static const std::vector<std::string_view> linear_ops = split(
        "_foreach_* _fused_adam* _fused_sgd _to_copy all any arg* copy cum* embedding* hist* *index_* "
        "masked_* max "
        "min *_loss* *_norm* native_dropout* *scatter* *upsample_* var* std*",
        ' ');
    if (call.name() == "_grouped_mm") {
        const Dims left = call.shape("self").dims;
        return static_cast<double>(product(left)) * static_cast<double>(call.result().dims.back()) /
               static_cast<double>(left.size() > call.shape("mat2").dims.size() ? left.front() : 1);
    }
    if (only_moves(call)) {
        return 0;
    }
    if (!is_pointwise && std::ranges::none_of(linear_ops, [&](std::string_view op) {
            return glob_matches(op, call.name());
        })) {
        return std::nullopt;
    }
    double elements = 0;
    for (const std::string& name : call.node.outputs) {
        elements += name.empty() ? 0 : static_cast<double>(product(*values.at(name).dims));
    }
    for (const std::string& name : call.node.inputs) {
        elements = std::max(elements, static_cast<double>(product(*values.at(name).dims)));
    }
    return elements;
}

}  // namespace claimgate::importing
