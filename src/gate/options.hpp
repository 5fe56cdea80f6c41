#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "catalog/level.hpp"
#include "catalog/selection.hpp"
#include "gate/verification_options.hpp"

namespace claimgate {

struct FleetOptions {
    std::vector<std::string> articles;  // None means the default plugins.
    std::optional<std::string> engine;
    std::vector<fs::path> libraries;
    std::optional<fs::path> config;
    std::optional<fs::path> engine_log;
    int device_index = 0;
    // Not derived from the number of jobs, since an engine may pick its kernel by its threads.
    int threads = 1;
    double timeout_seconds = 300;
};

struct GateOptions {
    Selection selection;
    int jobs = 1;
    Level max_level = Level::Full;
    bool enforce = true;
    bool allow_no_oracle = false;
    bool allow_removals = false;
    bool hash_graphs = false;
    VerificationOptions verification;
};

struct GuardOptions {
    bool require_claims = false;
    std::vector<std::string> required_engines;
    std::map<Tier, std::uint64_t> min_cases;
};

}  // namespace claimgate
