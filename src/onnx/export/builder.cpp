#include "onnx/export/builder.hpp"

#include <algorithm>

#include "sdk/plugin.hpp"

namespace claimgate::to_onnx {
namespace {

constexpr int ir_version = 9;  // The first with 8-bit floats.

onnx::Tensor declaration_of(const Value& value, const Dims& dims) {
    return {value.name, static_cast<onnx::Type>(element_type(value.type)), dims};
}

}  // namespace

int element_type(DataType type) {
    if (onnx::type_of(type) == onnx::Type::Undefined) {
        sdk::decline(sformat("the bridge has no ONNX tensor of {}", data_types[type]));
    }
    return static_cast<int>(onnx::type_of(type));
}

Value Builder::fresh(DataType type) {
    if (is_floating(type) && element_size(type) == 1) {
        need_opset(19);
    }
    return {sformat("v{}", values_++), type};
}

Value Builder::input(DataType type, const Dims& dims) {
    Value value = fresh(type);
    graph_.inputs.push_back(declaration_of(value, dims));
    return value;
}

void Builder::output(const Value& value, const Dims& dims) {
    graph_.outputs.push_back(declaration_of(value, dims));
}

void Builder::expect(const Value& value, const Dims& dims) {
    graph_.declared.push_back(declaration_of(value, dims));
}

Value Builder::initializer(DataType type, const Dims& dims, std::span<const std::byte> content) {
    Value value = fresh(type);
    graph_.constants.emplace_back(declaration_of(value, dims))
        .bytes.emplace(reinterpret_cast<const char*>(content.data()), content.size());
    return value;
}

Value Builder::constant(double number, DataType type) {
    if (type == DataType::Float) {
        const auto narrow = static_cast<float>(number);
        return initializer(type, {}, std::as_bytes(std::span(&narrow, 1)));
    }
    // ONNX Runtime folds the cast away before it asks a provider.
    return cast(initializer(DataType::Double, {}, std::as_bytes(std::span(&number, 1))), type);
}

Value Builder::list(const Dims& integers) {
    return initializer(DataType::Int64, {std::ssize(integers)}, std::as_bytes(std::span(integers)));
}

std::vector<Value> Builder::apply(std::string_view op, const Inputs& inputs, const Attributes& attributes,
                                  const std::vector<DataType>& results) {
    onnx::Node node{.op = std::string(op), .attributes = attributes};
    for (const Value& value : inputs) {
        node.inputs.push_back(value.name);
    }
    std::vector<Value> values;
    for (const DataType type : results) {
        node.outputs.push_back(values.emplace_back(fresh(type)).name);
    }
    graph_.nodes.push_back(std::move(node));
    if (op != "Cast" && op != "Reshape" && std::ranges::find(operators_, op) == operators_.end()) {
        operators_.emplace_back(op);
    }
    return values;
}

Value Builder::apply(std::string_view op, const Inputs& inputs, const Attributes& attributes) {
    return apply(op, inputs, attributes, {inputs.front().type}).front();
}

Value Builder::test(std::string_view op, const Inputs& inputs) {
    return apply(op, inputs, {}, {DataType::Boolean}).front();
}

Value Builder::where(const Value& condition, const Value& if_true, const Value& if_false) {
    return apply("Where", {condition, if_true, if_false}, {}, {if_true.type}).front();
}

Value Builder::cast(const Value& value, DataType type) {
    if (value.type == type) {
        return value;
    }
    const Attributes to{{"to", element_type(type)}};
    return apply("Cast", {value}, to, {type}).front();
}

void Builder::need_opset(int version) {
    opset_ = std::max(opset_, version);
}

std::string Builder::summary() const {
    return join(operators_, "+");
}

std::string Builder::encoded() const {
    return onnx::encode_model(onnx::Model{ir_version, {std::pair{"", opset_}}, graph_});
}

}  // namespace claimgate::to_onnx
