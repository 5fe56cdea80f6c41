#pragma once

#include "cli/flags.hpp"
#include "config/manifest.hpp"
#include "gate/options.hpp"
#include "report/observations.hpp"

// Flags that several commands share.
namespace claimgate::cli {

// TREE, or --golden-data-dir, or upstream's variable, or else the manifest's.
class TreeArgument {
public:
    void declare(Flags& flags);
    bool is_given() const { return positional_ || flag_ || from_environment(); }
    // Throws an Error if none was given, or two that differ.
    fs::path get() const;

private:
    static std::optional<fs::path> from_environment();

    std::optional<fs::path> positional_;
    std::optional<fs::path> flag_;
};

// Takes the plugins, unless a flag names some, and their setups from the tree's manifest. With no tree, it is
// that of the current folder.
void follow_manifest(FleetOptions& options, const std::optional<fs::path>& tree);

// --dim.
void declare_sizes(Flags& flags, Sizes& sizes);

// --filter, --tier and --model.
void declare_selection(Flags& flags, Selection& selection);

// --plugin, --engine-library and the others that say how plugins are loaded and run.
void declare_plugins(Flags& flags, FleetOptions& options);

// --strict, --require-claims, --require-engine and --min-cases.
void declare_guards(Flags& flags, GuardOptions& options);

// The files that a run or a merge leaves behind.
struct OutputFlags {
    std::optional<fs::path> results;
    std::optional<fs::path> junit;
    std::optional<fs::path> observations;
    Provenance provenance;
    std::optional<bool> colour;

    void declare(Flags& flags);
};

// --shard; without it, GoogleTest's variables.
class ShardArgument {
public:
    void declare(Flags& flags);
    Shard get() const;

private:
    std::optional<std::string> text_;
};

}  // namespace claimgate::cli
