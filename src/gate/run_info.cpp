#include "gate/run_info.hpp"

#include "os/system.hpp"

namespace claimgate {

RunInfo describe_run(const fs::path& tree, const Fleet& fleet, const GateOptions& options) {
    RunInfo run{.tree = tree.string(),
                .selection = options.selection,
                .mode = fleet.mode(),
                .max_level = options.max_level,
                .verification_mode = options.verification.mode,
                .enforce = options.enforce,
                .platform = *platforms.find(os::platform()),
                .absent_plugins = fleet.absent()};
    for (const auto& plugin : fleet.plugins()) {
        run.plugins.push_back(plugin->info());
    }
    for (const Engine& engine : fleet.engines()) {
        if (fleet.mode() == Mode::C && !engine.is_sibling) {
            run.named_engine = engine.info.name;
        }
    }
    return run;
}

}  // namespace claimgate
