#include <cmath>
#include <cstring>

#include "base/overloaded.hpp"
#include "onnx/elements.hpp"

namespace claimgate::onnx {
namespace {

template <class Number>
void write_number(json::Writer& out, Number number) {
    if constexpr (std::floating_point<Number>) {
        if (!std::isfinite(number)) {
            out.value(std::isnan(number) ? "nan" : (number > 0 ? "inf" : "-inf"));
            return;
        }
    }
    out.value(number);
}

void write_elements(json::Writer& out, Type type, std::string_view bytes) {
    const bool is_listed = with_listed_type(type, [&](auto element) {
        out.key("values").begin_array();
        for (std::size_t at = 0; at < bytes.size(); at += sizeof element) {
            std::memcpy(&element, &bytes[at], sizeof element);
            write_number(out, element);
        }
        out.end_array();
    });
    if (!is_listed) {
        out.field("hex", to_hex(bytes));
    }
}

void write_onnx_tensor(json::Writer& out, const Tensor& tensor) {
    out.begin_object();
    if (!tensor.name.empty()) {
        out.field("name", tensor.name);
    }
    if (!tensor.label.empty()) {
        out.field("label", tensor.label);
    }
    if (tensor.type != Type::Undefined) {
        out.field("type", types[tensor.type]);
    }
    if (tensor.dims) {
        out.field("dims", *tensor.dims);
    }
    if (!tensor.axis_names.empty()) {
        out.field("axis_names", tensor.axis_names);
    }
    if (tensor.uid) {
        out.field("tensor_uid", *tensor.uid);
    } else if (tensor.bytes) {
        write_elements(out, tensor.type, *tensor.bytes);
    }
    out.end_object();
}

void write_onnx_tensors(json::Writer& out, std::string_view key, const std::vector<Tensor>& tensors) {
    out.key(key).begin_array();
    for (const Tensor& tensor : tensors) {
        write_onnx_tensor(out, tensor);
    }
    out.end_array();
}

void write_graph_keys(json::Writer& out, const Graph& graph);

void write_attribute(json::Writer& out, const Attribute::Value& value) {
    const auto of_kind = [&](std::string_view kind, const auto& write) {
        out.begin_object().key(kind);
        write();
        out.end_object();
    };
    const auto write_floats = [&](const std::vector<float>& numbers) {
        out.begin_array();
        for (const float number : numbers) {
            write_number(out, number);
        }
        out.end_array();
    };
    const auto write_body = [&](const Graph& graph) {
        write_graph_keys(out.begin_object(), graph);
        out.end_object();
    };
    std::visit(
        Overloaded{
            [&](const auto& plain) { out.value(plain); },
            [&](const float& number) { of_kind("float", [&] { write_number(out, number); }); },
            [&](const std::vector<float>& numbers) { of_kind("floats", [&] { write_floats(numbers); }); },
            [&](const std::vector<std::string>& texts) { of_kind("strings", [&] { out.value(texts); }); },
            [&](const Tensor& tensor) { of_kind("tensor", [&] { write_onnx_tensor(out, tensor); }); },
            [&](const Graph& graph) { of_kind("graph", [&] { write_body(graph); }); },
            [&](const EncodedAttribute& raw) { of_kind("encoded", [&] { out.value(to_hex(raw.bytes)); }); }},
        value);
}

void write_onnx_node(json::Writer& out, const Node& node) {
    out.begin_object().field("op", node.op);
    if (!node.label.empty()) {
        out.field("label", node.label);
    }
    if (!node.domain.empty()) {
        out.field("domain", node.domain);
    }
    out.field("inputs", node.inputs).field("outputs", node.outputs);
    if (!node.attributes.empty()) {
        out.key("attributes").begin_object();
        for (const Attribute& attribute : node.attributes) {
            write_attribute(out.key(attribute.name), attribute.value);
        }
        out.end_object();
    }
    out.end_object();
}

void write_graph_keys(json::Writer& out, const Graph& graph) {
    write_onnx_tensors(out, "inputs", graph.inputs);
    if (!graph.constants.empty()) {
        write_onnx_tensors(out, "constants", graph.constants);
    }
    out.key("nodes").begin_array();
    for (const Node& node : graph.nodes) {
        write_onnx_node(out, node);
    }
    write_onnx_tensors(out.end_array(), "outputs", graph.outputs);
}

}  // namespace

void write_model(json::Writer& out, const Model& model) {
    out.begin_object().field("ir_version", model.ir_version).key("opsets").begin_object();
    for (const auto& [domain, version] : model.opsets) {
        out.field(domain, version);
    }
    write_graph_keys(out.end_object(), model.graph);
    out.end_object();
}

}  // namespace claimgate::onnx
