#pragma once

#include "graph/ops.hpp"
#include "numerics/reference/arithmetic.hpp"

// What each pointwise mode computes, and how far off a correct kernel may be.
namespace claimgate::numerics {

using PointwiseOperands = std::array<Bounded, 3>;

Bounded apply(const op::Pointwise& op, const PointwiseOperands& in, const Arithmetic& arithmetic);

// The same, made for one mode.
using PointwiseFormula = decltype(&apply);
PointwiseFormula formula_of(PointwiseMode mode);

// Whether kernels can only approximate it, as they do exp and a reciprocal.
bool is_function(PointwiseMode mode);

// What an addend suffers if a fused kernel starts a sum from it, as convolutions do with their bias.
double error_as_first_term(const Bounded& addend, const Bounded& sum, double roundings,
                           const Arithmetic& arithmetic);

}  // namespace claimgate::numerics
