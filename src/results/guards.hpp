#pragma once

#include <map>

#include "results/run_info.hpp"
#include "results/survey.hpp"
#include "results/tally.hpp"

namespace claimgate {

struct GuardOptions {
    bool require_claims = false;
    bool strict = false;
    bool writes_claims = false;
    std::vector<std::string> required_engines;  // NAME, or NAME@ARCH.
    std::map<Tier, std::uint64_t> min_cases;
};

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
    std::vector<std::string> merge_warnings;

    bool passed() const { return tally.failures == 0 && guards.empty(); }
};

// Catches a run that would be green without having checked enough. A shard that the split left empty
// passes, and a shard has no floors: both are for the merge to judge.
std::vector<GuardFailure> check_guards(const RunInfo& run, const Tally& tally, const Survey& survey,
                                       const GuardOptions& options);

// Whether a NAME or NAME@ARCH is one of the run's engines.
bool is_loaded(const std::string& required, const RunInfo& run);

}  // namespace claimgate
