#pragma once

#include <functional>

#include "search/specimen.hpp"

namespace claimgate::search {

// One way to make a case plainer, other than smaller extents. The result may not be valid.
struct Simplification {
    // What a failure needs if it is then gone, such as "the gap between rows of x". Empty for a bold step,
    // which only saves trials.
    std::string takes_away;
    std::function<void(Specimen&)> apply;
};

// The boldest first. A native form would contradict most, so a case that has one gets few.
std::vector<Simplification> simplifications_of(const Specimen& specimen);

}  // namespace claimgate::search
