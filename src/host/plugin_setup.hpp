#pragma once

#include "host/worker.hpp"

namespace claimgate {

// How the workers of one plugin are started, for each of its targets: by the manifest's entry for it, with
// the flags laid over that.
std::vector<WorkerOptions> worker_options_for(const fs::path& plugin_file, const FleetOptions& options);

// Notes the setup in what the plugin said of itself. Throws an Error if it names an engine that is not there.
void apply_setup(const PluginSetup& setup, PluginInfo& info);

}  // namespace claimgate
