#pragma once

#include "catalog/discovery.hpp"
#include "catalog/selection.hpp"
#include "search/generate/dice.hpp"
#include "search/specimen.hpp"

namespace claimgate::search {

// The tree's selected cases that the reference can judge, each made small enough to check in a moment. Throws
// an Error if there is none, or if one does not load.
std::vector<Specimen> cases_to_vary(const Discovery& tree, const Selection& selection);

// A valid case that differs a little: in extents, strides or type.
Specimen varied(const Specimen& original, Dice& dice);

}  // namespace claimgate::search
