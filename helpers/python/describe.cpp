#include "describe.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/json_writer.hpp"
#include "graph/native.hpp"
#include "graph/op_keys.hpp"
#include "graph/validate.hpp"
#include "onnx/export/program.hpp"

namespace claimgate::python {
namespace {

// Python's reader takes infinities, which JSON lacks.
void write_number(json::Writer& out, double number) {
    std::isinf(number) ? out.literal(number < 0 ? "-Infinity" : "Infinity") : out.value(number);
}

void write_setting(json::Writer& out, const auto& value) {
    out.value(value);
}
void write_setting(json::Writer& out, DataType type) {
    out.value(data_types[type]);
}
void write_setting(json::Writer& out, std::optional<float> number) {
    number ? write_number(out, *number) : static_cast<void>(out.null());
}

void write_ports(json::Writer& out, Node& node, bool outputs) {
    out.key(outputs ? "outputs" : "inputs").begin_object();
    op::for_each_port(node.op, [&](std::string_view name, op::Port port, bool is_output) {
        if (is_output == outputs) {
            out.field(name, port);
        }
    });
    const std::vector<Uid>& uids = outputs ? node.writes : node.reads;
    for (std::size_t i = 0; std::holds_alternative<op::Opaque>(node.op) && i < uids.size(); ++i) {
        out.field(sformat("{}_{}", outputs ? "out" : "in", i), uids[i]);
    }
    out.end_object();
}

void write_node(json::Writer& out, Node node) {
    out.begin_object().field("op", node.op_name()).field("compute_type", data_types[node.compute_type]);
    write_ports(out, node, false);
    write_ports(out, node, true);
    out.key("settings").begin_object();
    op::for_each_setting(
        node.op, [&](std::string_view key, const auto& value) { write_setting(out.key(key), value); });
    out.end_object().end_object();
}

void write_tensor(json::Writer& out, const Tensor& tensor) {
    out.begin_object().field("uid", tensor.uid).field("name", tensor.name);
    out.field("data_type", data_types[tensor.type])
        .field("shape", tensor.dims)
        .field("strides", tensor.strides);
    out.field("is_virtual", tensor.is_virtual).field("is_ragged", tensor.ragged_offsets.has_value());
    out.field("is_runtime_scalar", tensor.is_runtime_scalar).field("ragged_offsets", tensor.ragged_offsets);
    out.field("ragged_multiplier", tensor.ragged_multiplier.value_or(1));
    if (tensor.baked && !tensor.baked->is_bit_pattern()) {
        write_number(out.key("value"), tensor.baked->number);
    }
    out.end_object();
}

// Its weights become inputs, since their values come only with the buffers.
to_onnx::Program program_of_native_form(const Graph& graph) {
    onnx::Model model = *graph.native->onnx;
    std::vector<onnx::Tensor> given = std::exchange(model.graph.inputs, {});
    std::ranges::move(std::exchange(model.graph.constants, {}), std::back_inserter(given));
    for (onnx::Tensor& tensor : given) {
        (tensor.uid ? model.graph.inputs : model.graph.constants).push_back(std::move(tensor));
    }
    to_onnx::Program program{.model = onnx::encode_model(model)};
    for (const auto& [tensors, ports] :
         {std::pair{&model.graph.inputs, &program.inputs}, {&model.graph.outputs, &program.outputs}}) {
        for (const onnx::Tensor& tensor : *tensors) {
            if (!tensor.uid) {
                continue;
            }
            Tensor view = graph.tensor(*tensor.uid);
            // For a type that graphs lack, it is the buffer as it lies.
            view.dims =
                view.type == onnx::data_type_of(tensor.type) ? *tensor.dims : Dims{view.storage_elements()};
            view.strides = packed_strides(view.dims);
            ports->push_back({tensor.name, view});
        }
    }
    return program;
}

// Which of a native form's values are weights, and which have a type that graphs lack.
void write_traits(json::Writer& out, const Graph& graph) {
    const onnx::Graph& form = graph.native->onnx->graph;
    out.key("weights").begin_array();
    for (const onnx::Tensor& constant : form.constants) {
        if (constant.uid) {
            out.value(constant.name);
        }
    }
    out.end_array().key("other_types").begin_object();
    for (const auto* tensors : {&form.inputs, &form.constants, &form.outputs}) {
        for (const onnx::Tensor& tensor : *tensors) {
            if (tensor.uid && graph.tensor(*tensor.uid).type != onnx::data_type_of(tensor.type)) {
                out.key(tensor.name).begin_object();
                out.field("type", onnx::types[tensor.type]).field("shape", tensor.dims).end_object();
            }
        }
    }
    out.end_object();
}

}  // namespace

std::string describe_as_onnx(const Graph& graph) {
    const bool has_form = graph.native != nullptr && graph.native->onnx;
    const to_onnx::Program program = has_form ? program_of_native_form(graph) : to_onnx::lower(graph);
    if (!program.late_scalars.empty()) {
        sdk::decline("ONNX wants a number in the model that this graph passes at run time");
    }
    json::Writer out;
    out.begin_object().field("model", to_hex(program.model));
    for (const auto& [key, ports] : {std::pair{"inputs", &program.inputs}, {"outputs", &program.outputs}}) {
        out.key(key).begin_object();
        for (const auto& [name, tensor] : *ports) {
            write_tensor(out.key(name), tensor);
        }
        out.end_object();
    }
    if (has_form) {
        write_traits(out, graph);
    }
    out.key("tables").begin_object();
    for (const auto& [name, dims, element] : program.tables) {
        out.key(name).begin_object().field("shape", dims).key("values").begin_array();
        for (std::int64_t index = 0; index < product(dims); ++index) {
            write_number(out, element(index));
        }
        out.end_array().end_object();
    }
    return out.end_object().end_object().text();
}

std::string describe(const Graph& graph) {
    json::Writer out;
    out.begin_object().field("name", graph.name).key("tensors").begin_array();
    for (const Tensor& tensor : graph.tensors) {
        write_tensor(out, tensor);
    }
    out.end_array().key("nodes").begin_array();
    for (const Node& node : graph.nodes) {
        write_node(out, node);
    }
    out.end_array();
    try {
        validate(graph);
    } catch (const Error& error) {
        out.field("fault", error.cause());
    }
    return out.end_object().text();
}

}  // namespace claimgate::python
