#pragma once

#include <string>

#include "catalog/level.hpp"
#include "graph/graph.hpp"

namespace claimgate::importing {

// The deepest check that a graph can afford. The limits are fixed, so that an import gives the same tree on
// every machine.
struct Depth {
    Level level = Level::Full;
    std::string why_not_full;
    bool needs_sampling = false;
};

Depth depth_for(const Graph& graph, bool has_golden_data);
// The graph's multiply-adds, or the number of its results if that is larger.
double arithmetic_in(const Graph& graph);

}  // namespace claimgate::importing
