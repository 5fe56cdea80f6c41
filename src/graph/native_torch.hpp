#pragma once

#include "graph/graph.hpp"
#include "onnx/model.hpp"

// Calls of PyTorch's ops. They are held as an ONNX model is, so that one reference walks both. A node's
// inputs are the values that its arguments name, and the graph declares each node's results.
namespace claimgate::native {

// Each throws an Error with its place. The second also checks that the form could run on the graph's buffers.
onnx::Model parse_torch(const json::Value& form);
onnx::Model parse_torch(const json::Value& form, const Graph& graph);
void write_torch(json::Writer& out, const onnx::Model& form);

bool is_torch(const onnx::Model& form);
// Such as "float32".
std::string_view torch_name_of(onnx::Type type);

// Of "aten.add_.Tensor", that is "add". An op from another library than ATen keeps that library's name.
std::string_view torch_op_name(const onnx::Node& node);
// A JSON object, by the names in the op's schema.
const std::string& torch_arguments(const onnx::Node& node);

// Every input, constant and result, by name.
using TorchValues = std::map<std::string, onnx::Tensor>;
TorchValues values_of(const onnx::Model& form);

void write_torch_tensor(json::Writer& out, const onnx::Tensor& tensor);
void write_torch_node(json::Writer& out, const onnx::Node& node, const TorchValues& values);

}  // namespace claimgate::native
