#pragma once

#include "graph/native_kernel.hpp"
#include "graph/native_onednn.hpp"
#include "graph/native_torch.hpp"

namespace claimgate {

// A graph's work as its source spelled it. An engine that speaks a form runs that, and any other runs the
// nodes, which say what it means.
struct Native {
    std::optional<claimgate::onnx::Model> onnx;
    std::optional<claimgate::onnx::Model> torch;
    std::optional<native::Kernel> kernel;  // Only beside a PyTorch form.
    std::optional<native::OnednnProblem> onednn;
    // Why no form can say the problem that oneDNN was given. Its plugin then runs another, by the nodes.
    std::string not_as_logged;
    bool has_unknown_kind = false;  // No engine of ours runs such a form, so a result counts it.

    // The form that is a list of nodes, if there is one.
    const claimgate::onnx::Model* program() const {
        if (onnx) {
            return &*onnx;
        }
        return torch ? &*torch : nullptr;
    }
};

// Null unless the graph is a check of a user's function.
inline const native::Kernel* kernel_of(const Graph& graph) {
    return graph.native != nullptr && graph.native->kernel ? &*graph.native->kernel : nullptr;
}

// The JSON of a graph's key "native", for an ONNX form or a PyTorch form.
std::string native_json_of(const onnx::Model& program, const json::Value* kernel = nullptr);

// `graph` has its nodes and tensors. Throws an Error with its place.
Native parse_native(const json::Value& source, const Graph& graph);

}  // namespace claimgate
