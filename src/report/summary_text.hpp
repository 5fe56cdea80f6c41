#pragma once

#include "report/console.hpp"
#include "results/guards.hpp"

namespace claimgate {

// A run's counts for each model that had a case in it.
struct ModelTallies {
    const Models& models;
    const std::map<std::string, Tally>& by_name;
};

// The last lines of a run: what was checked, how deep, and what was not. `remarks` come just before the
// verdict.
void print_summary(const Console& console, const RunInfo& run, const Summary& summary,
                   const std::vector<std::string>& remarks, const ModelTallies& models);

}  // namespace claimgate
