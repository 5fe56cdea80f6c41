#pragma once

#include "numerics/inputs.hpp"

namespace claimgate::programs {

// For a graph that names a kernel, the sets of inputs that follow its examples. Each must be given buffers
// that hold the examples, and leaves the form's constants as they are.
std::vector<numerics::InputSet> redrawn_inputs(const Graph& graph, std::uint64_t seed,
                                               const numerics::EngineArithmetic& engine);

}  // namespace claimgate::programs
