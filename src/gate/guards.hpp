#pragma once

#include "gate/gate.hpp"
#include "gate/run_info.hpp"
#include "gate/tally.hpp"

namespace claimgate {

// A failure of a run as a whole.
struct GuardFailure {
    Outcome outcome;
    std::string reason;
};

// All that is known when a run ends.
struct Summary {
    Tally tally;
    Survey survey;
    std::vector<GuardFailure> guards;
    bool added_claims = false;

    bool passed() const { return tally.failures == 0 && guards.empty(); }
};

// Catches a run that would be green without having checked enough. A shard that the split left empty
// passes, and a shard has no floors: both are for the merge to judge.
std::vector<GuardFailure> check_guards(const RunInfo& run, const Tally& tally, const Survey& survey,
                                       const GuardOptions& options);

}  // namespace claimgate
