#pragma once

#include "graph/native_onednn.hpp"
#include "onnx/model.hpp"

namespace claimgate {

// A graph's work as its source spelled it. An engine that speaks a form runs that, and any other runs the
// nodes, which say what it means.
struct Native {
    std::optional<claimgate::onnx::Model> onnx;
    std::optional<native::OnednnProblem> onednn;
    // Why no form can say the problem that oneDNN was given. Its plugin then runs another, by the nodes.
    std::string not_as_logged;
    bool has_unknown_kind = false;  // No engine of ours runs such a form, so a result counts it.
};

// `graph` has its nodes and tensors. Throws an Error with its place.
Native parse_native(const json::Value& source, const Graph& graph);

}  // namespace claimgate
