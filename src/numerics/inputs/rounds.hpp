#pragma once

#include <set>

#include "numerics/reference/ops/stress.hpp"

namespace claimgate::numerics {

// The rounds of a valid graph, in the order of their passes. They draw only its inputs: what an op asks of a
// computed operand is asked of the input behind it. None draws one that is `fixed`.
std::vector<Round> rounds_for(const Graph& graph, const std::set<Uid>& fixed, const EngineArithmetic& engine);

// Adds rounds with NaNs and infinities. The inputs' types must be able to hold those.
void add_non_finite(const std::vector<const Tensor*>& inputs, std::vector<Round>& rounds);

}  // namespace claimgate::numerics
