#pragma once

#include "graph/graph.hpp"
#include "numerics/fills.hpp"

namespace claimgate::numerics {

// Gives a recipe to each of the graph's inputs that has none: the one that its role asks for, such as a
// positive variance, or else the one for its type.
Fills with_default_fills(const Graph& graph, Fills fills);

}  // namespace claimgate::numerics
