#include <protozero/pbf_writer.hpp>

#include "base/overloaded.hpp"
#include "onnx/model.hpp"

namespace claimgate::onnx {
namespace {

// A nested one is complete when it goes out of scope.
using Message = protozero::pbf_writer;

// Field numbers, from onnx.proto.
namespace field {
constexpr unsigned model_ir_version = 1, model_producer = 2, model_graph = 7, model_opset = 8;
constexpr unsigned opset_domain = 1, opset_version = 2;
constexpr unsigned graph_node = 1, graph_name = 2, graph_initializer = 5;
constexpr unsigned graph_input = 11, graph_output = 12, graph_value_info = 13;
constexpr unsigned node_input = 1, node_output = 2, node_operator = 4, node_attribute = 5, node_domain = 7;
constexpr unsigned attribute_name = 1, attribute_type = 20;
constexpr unsigned attribute_float = 2, attribute_int = 3, attribute_text = 4, attribute_tensor = 5;
constexpr unsigned attribute_graph = 6, attribute_floats = 7, attribute_ints = 8, attribute_texts = 9;
constexpr unsigned tensor_dims = 1, tensor_type = 2, tensor_name = 8, tensor_content = 9;
constexpr unsigned tensor_external_data = 13, tensor_location = 14, entry_key = 1, entry_value = 2;
constexpr unsigned value_name = 1, value_type = 2;
constexpr unsigned type_tensor = 1, type_element = 1, type_shape = 2, shape_dim = 1, dim_extent = 1,
                   dim_name = 2;
}  // namespace field

void add_declaration(Message declaration, const Tensor& value) {
    declaration.add_string(field::value_name, value.name);
    if (value.type == Type::Undefined) {
        return;
    }
    Message type(declaration, field::value_type);
    Message tensor(type, field::type_tensor);
    tensor.add_int32(field::type_element, static_cast<int>(value.type));
    if (value.dims) {
        std::string shape;  // It must be there even if it is empty.
        for (std::size_t axis = 0; axis < value.dims->size(); ++axis) {
            Message all(shape);
            Message dim(all, field::shape_dim);
            const bool is_symbolic = !value.axis_names.empty() && !value.axis_names[axis].empty();
            is_symbolic ? dim.add_string(field::dim_name, value.axis_names[axis])
                        : dim.add_int64(field::dim_extent, (*value.dims)[axis]);
        }
        tensor.add_message(field::type_shape, shape);
    }
}

void add_constant(Message message, const Tensor& tensor) {
    message.add_packed_int64(field::tensor_dims, tensor.dims->begin(), tensor.dims->end());
    message.add_int32(field::tensor_type, static_cast<int>(tensor.type));
    message.add_string(field::tensor_name, tensor.name);
    if (tensor.bytes || product(*tensor.dims) == 0) {
        message.add_bytes(field::tensor_content, tensor.bytes.value_or(""));
        return;
    }
    constexpr int external = 1;
    message.add_enum(field::tensor_location, external);
    Message entry(message, field::tensor_external_data);
    entry.add_string(field::entry_key, "location");
    entry.add_string(field::entry_value, "memory");
}

void add_graph(Message message, const Graph& graph);

// Its type is one less than the number of the field that holds its value.
void add_attribute(Message message, const Attribute& attribute) {
    message.add_string(field::attribute_name, attribute.name);
    const auto in = [&](unsigned number) {
        message.add_uint32(field::attribute_type, number - 1);
        return number;
    };
    std::visit(
        Overloaded{
            [&](float number) { message.add_float(in(field::attribute_float), number); },
            [&](std::int64_t number) { message.add_int64(in(field::attribute_int), number); },
            [&](const std::string& text) { message.add_string(in(field::attribute_text), text); },
            [&](const Dims& list) {
                message.add_packed_int64(in(field::attribute_ints), list.begin(), list.end());
            },
            [&](const std::vector<float>& list) {
                message.add_packed_float(in(field::attribute_floats), list.begin(), list.end());
            },
            [&](const Tensor& tensor) { add_constant({message, in(field::attribute_tensor)}, tensor); },
            [&](const Graph& graph) { add_graph({message, in(field::attribute_graph)}, graph); },
            [&](const std::vector<std::string>& texts) {
                const unsigned list = in(field::attribute_texts);
                for (const std::string& text : texts) {
                    message.add_string(list, text);
                }
            },
            [](const EncodedAttribute&) {}},
        attribute.value);
}

void add_node(Message message, const Node& node) {
    message.add_string(field::node_operator, node.op);
    message.add_string(field::node_domain, node.domain);
    for (const auto& [number, names] :
         {std::pair{field::node_input, &node.inputs}, {field::node_output, &node.outputs}}) {
        for (const std::string& name : *names) {
            message.add_string(number, name);
        }
    }
    for (const Attribute& attribute : node.attributes) {
        const auto* raw = std::get_if<EncodedAttribute>(&attribute.value);
        raw != nullptr ? message.add_message(field::node_attribute, raw->bytes)
                       : add_attribute({message, field::node_attribute}, attribute);
    }
}

void add_graph(Message message, const Graph& graph) {
    message.add_string(field::graph_name, "case");
    for (const Node& node : graph.nodes) {
        add_node({message, field::graph_node}, node);
    }
    for (const Tensor& constant : graph.constants) {
        add_constant({message, field::graph_initializer}, constant);
    }
    for (const auto& [number, values] : {std::pair{field::graph_input, &graph.inputs},
                                         {field::graph_output, &graph.outputs},
                                         {field::graph_value_info, &graph.declared}}) {
        for (const Tensor& value : *values) {
            add_declaration({message, number}, value);
        }
    }
}

}  // namespace

std::string encode_model(const Model& model) {
    std::string bytes;
    Message message(bytes);
    message.add_int64(field::model_ir_version, model.ir_version);
    message.add_string(field::model_producer, "claimgate");
    for (const auto& [domain, version] : model.opsets) {
        Message opset(message, field::model_opset);
        opset.add_string(field::opset_domain, domain);
        opset.add_int64(field::opset_version, version);
    }
    add_graph({message, field::model_graph}, model.graph);
    return bytes;
}

}  // namespace claimgate::onnx
