#pragma once

#include <algorithm>
#include <set>

#include "base/checked.hpp"
#include "graph/graph.hpp"
#include "onnx/model.hpp"

// What the readers of native forms share. Everything throws an Error with its place.
namespace claimgate::native {

// The tensors of a graph that a form names.
class Bindings {
public:
    explicit Bindings(const Graph& graph) : graph_(graph) {}

    const Tensor& add(const json::Value& uid, bool is_written);
    void require_every_output(const json::Value& form) const;

private:
    const Graph& graph_;
    std::set<Uid> bound_;
};

onnx::Model parse_onnx(const json::Value& form, const Graph& graph);

}  // namespace claimgate::native
