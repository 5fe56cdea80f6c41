#pragma once

#include "numerics/reference/ops/stress.hpp"

namespace claimgate::programs {

// The rounds of a graph that has a PyTorch form, in the order of their passes. Each is what one of the form's
// ops asks of an operand, drawn into the inputs from which that operand comes.
std::vector<numerics::Round> aimed_rounds(const Graph& graph, const numerics::EngineArithmetic& engine);

}  // namespace claimgate::programs
