#pragma once

#include <optional>

#include "catalog/case.hpp"
#include "config/engine_config.hpp"
#include "host/fleet.hpp"
#include "results/record.hpp"
#include "verify/oracle.hpp"
#include "verify/shared_tensors.hpp"

namespace claimgate {

struct Verification {
    std::optional<Outcome> outcome;  // Nothing if the outputs are right.
    std::string reason;
    Checks checks;
    Answer execution;  // The engine's last answer. It is the cause of ExecutionFailed.
    // The first output that was wrong in the last run, unless a new plan got it right.
    std::optional<numerics::Mismatch> mismatch;
};

// The `executable` or the `full` rung of one case, for each engine in turn.
class Verifier {
public:
    // Opens no file and allocates no tensor.
    Verifier(Case& subject, std::string_view graph_text, const VerificationOptions& options, bool compares)
        : case_(subject), graph_text_(graph_text), options_(options), compares_(compares) {}

    // For an engine that has built the graph. With `has_successor`, what is expected is kept for the next
    // one.
    Verification verify(const Engine& engine, const EngineConfig& config, bool exact_on_integers,
                        bool has_successor);

private:
    Verification run(const Engine& engine, const EngineConfig& config, const numerics::Settings& settings,
                     Checks checks, bool has_successor, bool is_trial);
    void look_inside(ProgramOracle& oracle, const Engine& engine, const numerics::Settings& settings,
                     Verification& result);
    std::string likely_cause(const Verification& failure, const Engine& engine, const EngineConfig& config,
                             const numerics::Settings& settings);
    std::vector<std::size_t> choose_input_sets(const Passes& waived, bool has_tolerance,
                                               Checks& checks) const;

    Case& case_;
    std::string_view graph_text_;
    const VerificationOptions& options_;
    bool compares_;
    std::optional<Oracle> oracle_;
    std::optional<Unverifiable> obstacle_;
    std::optional<SharedTensors> tensors_;
};

}  // namespace claimgate
