#pragma once

#include "graph/graph.hpp"
#include "numerics/settings.hpp"
#include "tensor/buffer.hpp"

namespace claimgate::numerics {

// Under the allowance bfloat16-tensors, a graph is judged as if its float tensors were bfloat16. Its buffers
// still hold floats.
struct NarrowedGraph {
    // Nothing if the engine has no such allowance, or the graph is a program.
    static std::optional<NarrowedGraph> of(const Graph& original, const EngineArithmetic& engine);

    // Has `draw` fill inputs for the narrowed graph, and widens them into the original's buffers.
    void draw_into(const TensorSpans& buffers, const std::function<void(const TensorSpans&)>& draw) const;

    Graph graph;
    std::map<Uid, DataType> stored_as;
};

}  // namespace claimgate::numerics
