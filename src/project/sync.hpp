#pragma once

#include "config/manifest.hpp"
#include "report/console.hpp"

namespace claimgate::project {

struct SyncOptions {
    std::optional<std::string> python;
    std::string model;  // Empty for all. The cases of the others are then left alone.
    bool only_checks = false;
};

struct Synced {
    bool is_changed = false;  // Or would be, in a check.
    std::vector<std::string>
        unexcused;              // The ops that can have no case, and that the manifest does not name.
    std::uint64_t excused = 0;  // How many nodes have one that it names.
};

// Makes the tree match the manifest, and prints what that takes. Throws an Error, before anything is written,
// if a model cannot be read.
Synced sync_tree(const Manifest& manifest, const SyncOptions& options, const Console& console);

}  // namespace claimgate::project
