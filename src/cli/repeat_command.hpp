#pragma once

#include "report/failure_text.hpp"

namespace claimgate::cli {

// The flags that give these options, less those that only choose or log an engine.
std::vector<std::string> arguments_for(const FleetOptions& options, const FleetOptions& defaults = {});

// Tells failures with a command that repeats one case under the settings of this run.
FailureText failure_text_for(const fs::path& tree, const FleetOptions& fleet,
                             const std::vector<std::string>& verification_flags);

}  // namespace claimgate::cli
