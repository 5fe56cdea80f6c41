#pragma once

#include "catalog/bundle.hpp"

namespace claimgate {

// At the top of a tree. It holds each engine's configuration.
inline constexpr std::string_view config_folder_name = ".claimgate";

struct Discovery {
    fs::path tree;
    // In order of key. A sidecar whose graph is gone still counts, so that its claims are not lost unseen.
    std::vector<Bundle> bundles;
    // Where claims may lie that nothing will read: dead links, and sidecars under a wrong name.
    std::vector<Error> warnings;
    std::shared_ptr<const Models> models = std::make_shared<Models>();
};

// Follows links to folders and survives loops. Passes over names that start with a dot. Throws an Error
// if a folder cannot be read, since it might hold claims.
Discovery discover(const fs::path& tree, const FileSource& files = disk());

// The TOML files in a folder, in order. None if there is no such folder.
std::vector<fs::path> config_files_in(const fs::path& folder, const FileSource& files = disk());

}  // namespace claimgate
