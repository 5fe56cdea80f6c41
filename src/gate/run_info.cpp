#include "gate/run_info.hpp"

#include "os/system.hpp"

namespace claimgate {

RunInfo describe_run(const fs::path& tree, const Fleet& fleet, const GateOptions& options) {
    RunInfo run{.tree = tree.string(),
                .selection = options.selection,
                .mode = fleet.mode(),
                .fleet = fleet.options(),
                .max_level = options.max_level,
                .enforce = options.enforce,
                .platform = *platforms.find(os::platform()),
                .absent_plugins = fleet.absent()};
    for (const auto& plugin : fleet.plugins()) {
        run.plugins.push_back(plugin->info());
    }
    return run;
}

}  // namespace claimgate
