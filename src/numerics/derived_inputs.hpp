#pragma once

#include "numerics/inputs.hpp"

namespace claimgate::numerics {

// Replaces the inputs that a forward pass would have saved for a backward node with what that pass gives.
// Those with a recipe in `fills` are kept, and so is everything if the reference lacks a feature.
void derive_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills, const Settings& settings,
                   Images& images);

}  // namespace claimgate::numerics
