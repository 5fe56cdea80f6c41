#pragma once

#include "cli/common_flags.hpp"
#include "cli/gate_flags.hpp"

namespace claimgate::cli {

// One run of the gate with its reports, as `run` and `sync --claim` make it.
struct TreeRunRequest {
    GateFlags flags;
    GuardOptions guards;
    OutputFlags outputs;
    std::string advice_on_failures;  // For just before the verdict, if an engine went wrong.

    // Throws an Error for flags that do not go together.
    void settle(const fs::path& tree);
    // Gives the exit code.
    int run(const fs::path& tree);
};

}  // namespace claimgate::cli
