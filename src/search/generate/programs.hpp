#pragma once

#include "search/generate/dice.hpp"
#include "search/specimen.hpp"

namespace claimgate::search {

// A program of at least so many nodes. It chains the patterns that optimisers rewrite, and their near misses.
Specimen random_program(Dice& dice, DataType type, bool is_torch, std::size_t nodes);

}  // namespace claimgate::search
