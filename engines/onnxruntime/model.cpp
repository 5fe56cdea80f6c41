#include "onnxruntime/model.hpp"

#include <algorithm>

#include "base/overloaded.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::ort {
namespace {

// Field numbers, from onnx.proto.
namespace field {
constexpr int model_ir_version = 1, model_producer = 2, model_graph = 7, model_opset = 8;
constexpr int opset_version = 2;
constexpr int graph_node = 1, graph_name = 2, graph_initializer = 5;
constexpr int graph_input = 11, graph_output = 12, graph_value_info = 13;
constexpr int node_input = 1, node_output = 2, node_operator = 4, node_attribute = 5;
constexpr int attribute_name = 1, attribute_type = 20;
constexpr int attribute_float = 2, attribute_int = 3, attribute_text = 4, attribute_ints = 8;
constexpr int tensor_dims = 1, tensor_type = 2, tensor_name = 8, tensor_content = 9;
constexpr int value_name = 1, value_type = 2;
constexpr int type_tensor = 1, type_element = 1, type_shape = 2, shape_dim = 1, dim_extent = 1;
}  // namespace field

constexpr int ir_version = 9;  // The first with 8-bit floats.

Message value_info(const Value& value, const Dims& dims) {
    Message shape;
    for (const std::int64_t extent : dims) {
        shape.message(field::shape_dim, Message().integer(field::dim_extent, extent));
    }
    Message tensor;
    tensor.integer(field::type_element, element_type(value.type)).message(field::type_shape, shape);
    return Message()
        .bytes(field::value_name, value.name)
        .message(field::value_type, Message().message(field::type_tensor, tensor));
}

Message encode(const Attribute& attribute) {
    constexpr int is_float = 1, is_int = 2, is_text = 3, is_ints = 7;
    Message message;
    message.bytes(field::attribute_name, attribute.name);
    std::visit(Overloaded{[&](float value) {
                              message.integer(field::attribute_type, is_float);
                              message.real(field::attribute_float, value);
                          },
                          [&](std::int64_t value) {
                              message.integer(field::attribute_type, is_int);
                              message.integer(field::attribute_int, value);
                          },
                          [&](std::string_view value) {
                              message.integer(field::attribute_type, is_text);
                              message.bytes(field::attribute_text, value);
                          },
                          [&](const Dims& values) {
                              message.integer(field::attribute_type, is_ints);
                              message.integers(field::attribute_ints, values);
                          }},
               attribute.value);
    return message;
}

}  // namespace

int element_type(DataType type) {
    using enum DataType;
    static constexpr std::pair<DataType, int> numbers[] = {
        {Float, 1},        {UInt8, 2},    {Int8, 3},        {Int32, 6},     {Int64, 7},
        {Boolean, 9},      {Half, 10},    {Double, 11},     {BFloat16, 16}, {Fp8E4M3, 17},
        {Fp8E4M3Fnuz, 18}, {Fp8E5M2, 19}, {Fp8E5M2Fnuz, 20}};
    for (const auto& [known, number] : numbers) {
        if (known == type) {
            return number;
        }
    }
    sdk::decline(sformat("the bridge has no ONNX tensor of {}", data_types[type]));
}

Value Model::fresh(DataType type) {
    if (is_floating(type) && element_size(type) == 1) {
        need_opset(19);
    }
    return {sformat("v{}", values_++), type};
}

Value Model::input(DataType type, const Dims& dims) {
    Value value = fresh(type);
    graph_.message(field::graph_input, value_info(value, dims));
    return value;
}

void Model::output(const Value& value, const Dims& dims) {
    graph_.message(field::graph_output, value_info(value, dims));
}

void Model::expect(const Value& value, const Dims& dims) {
    graph_.message(field::graph_value_info, value_info(value, dims));
}

Value Model::initializer(DataType type, const Dims& dims, std::span<const std::byte> content) {
    Value value = fresh(type);
    graph_.message(
        field::graph_initializer,
        Message()
            .integers(field::tensor_dims, dims)
            .integer(field::tensor_type, element_type(type))
            .bytes(field::tensor_name, value.name)
            .bytes(field::tensor_content, {reinterpret_cast<const char*>(content.data()), content.size()}));
    return value;
}

Value Model::constant(double number, DataType type) {
    if (type == DataType::Float) {
        const auto narrow = static_cast<float>(number);
        return initializer(type, {}, std::as_bytes(std::span(&narrow, 1)));
    }
    // ONNX Runtime folds the cast away before it asks a provider.
    return cast(initializer(DataType::Double, {}, std::as_bytes(std::span(&number, 1))), type);
}

Value Model::list(const Dims& integers) {
    return initializer(DataType::Int64, {std::ssize(integers)}, std::as_bytes(std::span(integers)));
}

std::vector<Value> Model::apply(std::string_view op, const Inputs& inputs, const Attributes& attributes,
                                const std::vector<DataType>& results) {
    Message node;
    node.bytes(field::node_operator, op);
    for (const Value& value : inputs) {
        node.bytes(field::node_input, value.name);
    }
    for (const Attribute& attribute : attributes) {
        node.message(field::node_attribute, encode(attribute));
    }
    std::vector<Value> values;
    for (const DataType type : results) {
        node.bytes(field::node_output, values.emplace_back(fresh(type)).name);
    }
    graph_.message(field::graph_node, node);
    if (op != "Cast" && op != "Reshape" && std::ranges::find(operators_, op) == operators_.end()) {
        operators_.emplace_back(op);
    }
    return values;
}

Value Model::apply(std::string_view op, const Inputs& inputs, const Attributes& attributes) {
    return apply(op, inputs, attributes, {inputs.front().type}).front();
}

Value Model::test(std::string_view op, const Inputs& inputs) {
    return apply(op, inputs, {}, {DataType::Boolean}).front();
}

Value Model::where(const Value& condition, const Value& if_true, const Value& if_false) {
    return apply("Where", {condition, if_true, if_false}, {}, {if_true.type}).front();
}

Value Model::cast(const Value& value, DataType type) {
    return value.type == type ? value : apply("Cast", {value}, {{"to", element_type(type)}}, {type}).front();
}

void Model::need_opset(int version) {
    opset_ = std::max(opset_, version);
}

std::string Model::summary() const {
    return join(operators_, "+");
}

std::string Model::encoded() const {
    return Message()
        .integer(field::model_ir_version, ir_version)
        .bytes(field::model_producer, "claimgate")
        .message(field::model_opset, Message().integer(field::opset_version, opset_))
        .message(field::model_graph, Message(graph_).bytes(field::graph_name, "case"))
        .encoded();
}

}  // namespace claimgate::ort
