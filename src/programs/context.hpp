#pragma once

#include "graph/native.hpp"
#include "programs/decisions.hpp"
#include "programs/step.hpp"

namespace claimgate::programs {

// One node, with all that its evaluation must know of it.
struct NodeContext {
    std::optional<Value> ready;  // Its one result, if that takes no computing.
    std::function<Step()> own;   // Throws an Error if none of our ops can say the node.
    std::function<Step()> foreign;
    bool is_exact = false;       // Its results hold only elements of its operands, and constants.
    bool is_noise_free = false;  // The node that reads it allows for its rounding.
    Decision decision;
    bool is_norm = false;  // The error of its mean moves many elements the same way.
    // The places of operands that a kernel may round to a narrower type first.
    std::map<std::size_t, DataType> narrowed_operands;
};

// Gives the context of a node. `operands` are as values_read_by() lists them. `is_used` is for each result,
// since a fused op may name some that it computes only if they are read.
using NodeContexts =
    std::function<NodeContext(const onnx::Node& node, std::span<const Value> operands,
                              const std::vector<bool>& is_used, const numerics::Settings& settings)>;

// The functions that these give refer to their arguments, which must outlive them.
NodeContexts onnx_contexts(const onnx::Model& form, importing::PythonHelper& python);
NodeContexts torch_contexts(const Native& native, importing::PythonHelper& python);
// Each node is run by PyTorch in the form's own types, as the user's reference would run it.
NodeContexts unwidened_torch_contexts(const onnx::Model& form, importing::PythonHelper& python);

bool is_exact_in_onnx(const onnx::Node& node);

}  // namespace claimgate::programs
