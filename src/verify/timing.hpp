#pragma once

#include "catalog/case.hpp"
#include "host/fleet.hpp"
#include "verify/options.hpp"

namespace claimgate {

struct TimedPair {
    std::array<double, 2> seconds;  // Of each one's quickest run, if both ran.
    std::array<Answer, 2> last;     // Other than Ok for one that did not.
};

// Runs two engines in turns on one case's ordinary inputs, in the same memory, each on a warm plan. Gives
// nothing if the inputs cannot be had.
std::optional<TimedPair> time_in_turns(Case& subject, const std::array<const Engine*, 2>& engines,
                                       const VerificationOptions& options);

}  // namespace claimgate
