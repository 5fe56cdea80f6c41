#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/file_source.hpp"
#include "base/json.hpp"
#include "catalog/models.hpp"

namespace claimgate {

inline constexpr std::string_view template_file_name = "graph.template.json";
inline constexpr std::string_view sweep_file_name = "sweep.json";
inline constexpr std::string_view sweep_sidecar_name = "support.json";
inline constexpr std::string_view sidecar_suffix = ".support.json";

// Where a bundle's files are, or should be. Nothing has been read yet.
struct Bundle {
    fs::path folder;    // Starts with the tree's path as the user gave it.
    std::string path;   // The folder relative to the tree, with `/`; "." for the tree itself.
    std::string stem;   // NAME of NAME.json. Empty for a sweep.
    std::string key;    // A single graph's whole key, or what comes before a sweep's `#id`.
    std::string suite;  // What comes before the dot in its test names.
    bool key_is_shared = false;
    bool may_have_golden_files = true;
    const FileSource* files = &disk();
    std::shared_ptr<const Models> models;  // Those of its whole tree.

    bool is_sweep() const { return stem.empty(); }

    fs::path tree() const;
    // NAME.json, or the template.
    fs::path graph_file() const;
    fs::path sweep_file() const { return folder / sweep_file_name; }
    // NAME.meta.json, unless only a bare meta.json exists.
    fs::path metadata_file() const;
    fs::path sidecar_file() const { return folder / sidecar_name(); }
    // The sidecar relative to the tree, with `/`.
    std::string sidecar_path() const;

    // One of the files above. Throws an Error with its place.
    json::Document load(const fs::path& file) const { return {files->text_of(file), file.string()}; }

    // `id` is empty for a single graph.
    std::string key_of(std::string_view id) const;
    std::string test_name_of(std::string_view id) const;

private:
    std::string sidecar_name() const;
};

// Text as it stands in a test name: all but letters and digits become `_`.
std::string as_identifier(std::string_view text);

// A path relative to the tree, in which "." is the tree itself.
std::string path_below(const std::string& path, std::string_view name);

}  // namespace claimgate
