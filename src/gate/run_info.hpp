#pragma once

#include "gate/fleet.hpp"

namespace claimgate {

// What a run was asked to do, and with what. It heads a results file.
struct RunInfo {
    std::string tree;
    std::string tree_hash;  // Empty unless results are kept.
    Selection selection;
    Mode mode = Mode::A;
    FleetOptions fleet;
    Level max_level = Level::Full;
    std::vector<std::string> verification_flags;  // Those that are not at their defaults.
    bool enforce = true;
    Platform platform = Platform::Linux;
    std::vector<PluginInfo> plugins;
    std::vector<AbsentPlugin> absent_plugins;
};

RunInfo describe_run(const fs::path& tree, const Fleet& fleet, const GateOptions& options);

}  // namespace claimgate
