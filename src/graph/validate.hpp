#pragma once

#include "graph/graph.hpp"

namespace claimgate {

// Throws an Error, naming the node or tensor, unless extents are positive, no size overflows, data flows
// forwards, and the shapes at each node of a known type agree.
void validate(const Graph& graph);

}  // namespace claimgate
