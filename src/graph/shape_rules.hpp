#pragma once

#include "graph/graph.hpp"

namespace claimgate {

// Throws an Error unless the node's tensors and settings fit each other. Extents must be positive.
void check_shapes(const Graph& graph, const Node& node);

}  // namespace claimgate
