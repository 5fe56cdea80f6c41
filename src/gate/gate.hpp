#pragma once

#include <functional>
#include <map>
#include <set>

#include "catalog/bundle.hpp"
#include "gate/fleet.hpp"
#include "gate/record.hpp"

namespace claimgate {

// What a run learns about its tree, beyond the records.
struct Survey {
    std::uint64_t selected_cases = 0;  // In all shards together.
    // By engine, from the sidecars of the selected cases.
    std::map<std::string, std::set<Target>> claimed_targets;
    std::vector<std::string> warnings;
};

struct GateEvents {
    std::function<void(const Record&)> on_record;
    // Called now and then, also while nothing ends, with the share of the tree that is done.
    std::function<void(double)> on_progress;
};

// Takes the selected cases through the fleet. Events come on this thread, in the order of the tree.
// Throws Interrupted after Ctrl-C.
Survey run_gate(const Discovery& tree, const Fleet& fleet, const GateOptions& options,
                const GateEvents& events);

}  // namespace claimgate
