#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"

namespace claimgate {

inline constexpr std::string_view template_file_name = "graph.template.json";
inline constexpr std::string_view sweep_file_name = "sweep.json";
inline constexpr std::string_view sweep_sidecar_name = "support.json";

// Where a bundle's files are, or should be. Nothing has been read yet.
struct Bundle {
    fs::path folder;    // Starts with the tree's path as the user gave it.
    std::string path;   // The folder relative to the tree, with `/`; "." for the tree itself.
    std::string stem;   // NAME of NAME.json. Empty for a sweep.
    std::string key;    // A single graph's whole key, or what comes before a sweep's `#id`.
    std::string suite;  // What comes before the dot in its test names.
    bool key_is_shared = false;

    bool is_sweep() const { return stem.empty(); }

    // NAME.json, or the template.
    fs::path graph_file() const;
    fs::path sweep_file() const { return folder / sweep_file_name; }
    // NAME.meta.json, unless only a bare meta.json exists.
    fs::path metadata_file() const;
    fs::path sidecar_file() const { return folder / sidecar_name(); }
    // The sidecar relative to the tree, with `/`.
    std::string sidecar_path() const;

    // `id` is empty for a single graph.
    std::string key_of(std::string_view id) const;
    std::string test_name_of(std::string_view id) const;

private:
    std::string sidecar_name() const;
};

struct Discovery {
    // In order of key. A sidecar whose graph is gone still counts, so that its claims are not lost unseen.
    std::vector<Bundle> bundles;
    std::vector<std::string> warnings;
};

// Follows links to folders and survives loops. Passes over names that start with a dot. Throws an Error
// if a folder cannot be read, since it might hold claims.
Discovery discover(const fs::path& tree);

}  // namespace claimgate
