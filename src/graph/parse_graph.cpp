#include <algorithm>

#include "graph/graph.hpp"
#include "graph/parse_node.hpp"

namespace claimgate {
namespace {

enum class ValueType { Float32, Float64, Float16, BFloat16, Int32, Int64, Bool, Float8 };
constexpr auto value_types =
    spell<ValueType>("value type", "Float32Value", "Float64Value", "Float16Value", "BFloat16Value",
                     "Int32Value", "Int64Value", "BoolValue", "Float8Value");

BakedValue parse_baked(ValueType type, const json::Value& value) {
    switch (type) {
    case ValueType::Float64:
        return {value.number()};
    case ValueType::Int32:
    case ValueType::Int64:
        return {static_cast<double>(value.integer())};
    case ValueType::Bool:
        return {value.boolean() ? 1.0 : 0.0};
    case ValueType::Float8:
        if (value.integer() < 0 || value.integer() > 255) {
            value.fail("a Float8Value is a byte, from 0 to 255");
        }
        return {value.number(), true};
    default:
        return {static_cast<float>(value.number())};
    }
}

std::span<const json::Value> at_most(std::size_t limit, std::string_view what, const json::Value& array) {
    if (array.items().size() > limit) {
        array.fail(
            sformat("{} {}; the limit is {}", with_commas(array.items().size()), what, with_commas(limit)));
    }
    return array.items();
}

struct DefaultTypes {
    DataType io;
    DataType intermediate;
};

Tensor parse_tensor(const json::Value& source, DefaultTypes defaults) {
    Tensor tensor{.uid = source["uid"].integer(),
                  .dims = source["dims"].integers(),
                  .strides = source["strides"].integers(),
                  .is_virtual = source["virtual"].boolean()};
    if (const json::Value* name = source.given("name")) {
        tensor.name = name->string();
    }
    if (at_most(max_rank, "axes", source["dims"]).size() != tensor.strides.size()) {
        source["strides"].fail(sformat("{} has {} but {}", tensor.label(), counted(tensor.rank(), "dim"),
                                       counted(tensor.strides.size(), "stride")));
    }
    tensor.type =
        parse_data_type(&source["data_type"], tensor.is_virtual ? defaults.intermediate : defaults.io);
    if (tensor.type == DataType::Unset) {
        source["data_type"].fail(
            sformat("{} has no data type, and the graph gives it no default", tensor.label()));
    }
    if (const json::Value* type = source.given("value_type")) {
        tensor.baked = parse_baked(type->word(value_types), source["value"]);
    }
    if (const json::Value* flag = source.given("is_runtime_pass_by_value")) {
        tensor.is_runtime_scalar = flag->boolean();
    }
    if (const json::Value* offsets = source.given("ragged_offset_tensor_uid")) {
        tensor.ragged_offsets = offsets->integer();
    }
    return tensor;
}

}  // namespace

DataType parse_data_type(const json::Value* word, DataType fallback) {
    if (word == nullptr) {
        return fallback;
    }
    const auto type = data_types.find(lowercase(word->string()));
    if (!type) {
        word->fail(data_types.unknown(word->string()));
    }
    return *type == DataType::Unset ? fallback : *type;
}

Graph parse_graph(const json::Value& root) {
    Graph graph;
    if (const json::Value* name = root.given("name")) {
        graph.name = name->string();
    }
    const DefaultTypes defaults{parse_data_type(root.given("io_data_type")),
                                parse_data_type(root.given("intermediate_data_type"))};
    const auto tensors = at_most(max_tensors, "tensors", root["tensors"]);
    graph.tensors.reserve(tensors.size());
    for (const json::Value& source : tensors) {
        Tensor tensor = parse_tensor(source, defaults);
        if (graph.find_tensor(tensor.uid) != nullptr) {
            source["uid"].fail(sformat("two tensors have the uid {}", tensor.uid));
        }
        const auto position = std::ranges::lower_bound(graph.tensors, tensor.uid, {}, &Tensor::uid);
        graph.tensors.insert(position, std::move(tensor));
    }

    const DataType compute_type = parse_data_type(root.given("compute_data_type"));
    for (const json::Value& source : at_most(max_nodes, "nodes", root["nodes"])) {
        graph.nodes.push_back(parse_node(source, graph, compute_type));
    }
    if (graph.nodes.empty()) {
        root["nodes"].fail("the graph has no nodes");
    }
    return graph;
}

}  // namespace claimgate
