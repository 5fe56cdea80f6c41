#include "cli/gate_flags.hpp"

#include "cli/common_flags.hpp"
#include "cli/verification_flags.hpp"
#include "os/system.hpp"

namespace claimgate::cli {

void GateFlags::declare_engines(Flags& flags) {
    flags.heading("Engines");
    declare_plugins(flags, fleet);
    flags.value("--engine", "NAME", fleet.engine, "The one engine to take past the query");
    flags.values("--only-engine", "NAME", fleet.only_engines,
                 "Run as if no other engine were loaded; repeats");
    flags.value("--jobs,-j", "N", jobs_, "Cases in hand at once (default: the cores over --engine-threads)");
}

void GateFlags::declare_checks(Flags& flags) {
    flags.heading("Checks");
    flags.choice("--max-level", levels, gate.max_level, "Stop every case at this rung");
    declare_verification(flags, gate.verification);
}

void GateFlags::settle(const std::optional<fs::path>& tree) {
    follow_manifest(fleet, tree);
    constexpr int most_jobs = 4096;
    if (jobs_ && (*jobs_ < 1 || *jobs_ > most_jobs)) {
        throw Error(sformat("--jobs: give a number from 1 to {}", most_jobs));
    }
    gate.jobs = jobs_.value_or(std::max(os::usable_cores() / fleet.threads, 1));
    gate.verification.device_index = fleet.device_index;
    gate.verification.timeout_seconds = fleet.timeout_seconds;
    gate.verification.python = fleet.python;
}

}  // namespace claimgate::cli
