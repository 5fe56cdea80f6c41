#pragma once

#include "cli/flags.hpp"
#include "gate/options.hpp"
#include "results/run_info.hpp"

namespace claimgate::cli {

// The flags that say which engines run and how their results are judged, for every command that runs them.
class GateFlags {
public:
    FleetOptions fleet;
    GateOptions gate;

    void declare_engines(Flags& flags);
    void declare_checks(Flags& flags);
    // After parsing. It follows the tree's manifest, and throws an Error for a value that makes no sense.
    void settle(const std::optional<fs::path>& tree);

private:
    std::optional<int> jobs_;
};

}  // namespace claimgate::cli
