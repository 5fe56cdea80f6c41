#pragma once

#include "base/file_source.hpp"
#include "config/sizes.hpp"
#include "results/run_info.hpp"

namespace claimgate {

inline constexpr std::string_view manifest_file_name = "claimgate.toml";

// A project's models, engines and tree. docs/projects.md has the format. Each path leads from the current
// folder, if that of the file does.
struct Manifest {
    struct Shape {
        std::string name;
        Place place;
        Sizes sizes;
    };
    // An ONNX file, or else a program to trace.
    struct Model {
        std::string name;
        Place place;
        fs::path path;
        std::vector<Shape> shapes;
        bool seeds_weights = false;
        fs::path inputs;
        std::vector<std::string> command;
        std::vector<std::string> kept;
    };
    struct Engine {
        std::string plugin;   // As it is written.
        std::string article;  // As --plugin would take it.
        Place place;
        PluginSetup setup;
    };
    struct Unchecked {
        std::string op;  // A glob.
        std::string reason;
        Place place;
    };

    // Throws an Error with its place.
    explicit Manifest(fs::path source, const FileSource& files = disk());

    // The nearest one in the current folder or above it.
    static std::optional<Manifest> of_current_folder();
    // The one in the tree or above it whose tree this is.
    static std::optional<Manifest> of_tree(const fs::path& tree, const FileSource& files = disk());

    fs::path folder() const { return file.parent_path(); }

    fs::path file;
    fs::path tree;
    std::vector<Model> models;
    std::vector<Engine> engines;
    std::vector<Unchecked> unchecked;
};

// Text as a TOML string, in quotes.
std::string toml_string(std::string_view text);

}  // namespace claimgate
