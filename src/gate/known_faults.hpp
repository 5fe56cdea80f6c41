#pragma once

#include "graph/graph.hpp"
#include "host/fleet.hpp"
#include "results/record.hpp"

namespace claimgate {

// Adds a line to the reason of a failure that resembles a bug in examples/, or that follows from an engine's
// defaults.
void name_known_fault(Record& record, const Graph& graph, const Engine& engine);

}  // namespace claimgate
