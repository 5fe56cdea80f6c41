#pragma once

#include "verify/verifier.hpp"

namespace claimgate {

// One case on one engine.
struct PlanRun {
    const Case& subject;
    std::string_view graph_text;
    const VerificationOptions& options;
    const Engine& engine;
    Oracle& oracle;
    SharedTensors& tensors;
    const numerics::Tolerances& tolerances;
    const std::vector<std::size_t>& input_sets;  // Of the oracle's, in the order in which to run them.
    // Whether the configuration expects this failure of just this pass, so that the others are still to run.
    std::function<bool(Outcome, Pass)> is_excused;
    bool has_successor;  // Another engine will run the case next.
    bool is_trial;       // Only whether it passes is of interest.
};

// Runs each set of inputs, all on one plan, up to the first failure that is not excused. Adds to `checks`.
Verification run_on_one_plan(const PlanRun& run, const Checks& checks);

}  // namespace claimgate
