#pragma once

#include <set>

#include "numerics/reference/evaluation.hpp"

namespace claimgate::numerics {

// A node, and the pointwise nodes that take each tile of its result while that is in the cache.
struct Stage {
    const Node* head;
    op::Port link;  // The result that they take.
    std::span<const Node> tail;
    // Results that a later stage reads. They are held whole, so a stage that has any is never sampled.
    std::set<Uid> kept;
    std::vector<Uid> spent;  // Earlier stages' results that no later one reads.
};

std::vector<Stage> stages_of(const Graph& graph, std::span<const Node> nodes);

// Computes some nodes in order, and gives `sink` every tile of every result. Their tensors are those of the
// operands' graph.
void run_nodes(std::span<const Node> nodes, Operands& operands, const Settings& settings,
               const TileSink& sink, const Sampling* sampling = nullptr);

}  // namespace claimgate::numerics
