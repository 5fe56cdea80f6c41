#pragma once

#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"

// The passes of a small graph, with their inputs and expected outputs held whole.
namespace claimgate::plain {

struct Trial {
    Pass pass;
    std::string_view what;
    TensorData inputs;
    Arrays expected;
};

// What a run with the default passes tries, in its order.
std::vector<Trial> trials_of(const Graph& graph);

TensorData exact_inputs(const Graph& graph);

}  // namespace claimgate::plain
