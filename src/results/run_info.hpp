#pragma once

#include <map>
#include <optional>

#include "base/files.hpp"
#include "catalog/level.hpp"
#include "catalog/selection.hpp"
#include "claims/claims.hpp"
#include "results/plugin_info.hpp"
#include "tensor/pass.hpp"

namespace claimgate {

// How the user runs one plugin's library.
struct PluginSetup {
    std::vector<std::string> options;  // Each is KEY=VALUE.
    std::string arch_family;           // If set, one set of claims serves every CPU of that family.
    std::vector<std::string> engines;  // None means all.
    std::optional<fs::path> library;
    std::vector<std::string> targets;  // Archs or files. None means the device that is here.
    fs::path folder;                   // Where a value that starts with ./ or ../ is found from.
};

struct FleetOptions {
    std::vector<std::string> articles;  // None means the default plugins.
    std::optional<std::string> engine;
    std::vector<std::string> only_engines;  // None means all that the plugins have.
    std::vector<fs::path> libraries;
    std::optional<std::string> python;
    std::optional<fs::path> config;
    std::optional<fs::path> engine_log;
    int device_index = 0;
    // Not derived from the number of jobs, since an engine may pick its kernel by its threads.
    int threads = 1;
    double timeout_seconds = 300;
    // The manifest's, by plugin. The flags below are laid over them.
    std::map<std::string, PluginSetup> setups;
    std::vector<std::string> engine_options;  // Each is KEY=VALUE, or PLUGIN:KEY=VALUE.
    std::optional<std::string> arch_family;
    std::vector<std::string> targets;
};

// Which engines climb past the query. A: the top-ranked one and any with a claim. B: all. C: the named one.
enum class Mode { A, B, C };
inline constexpr auto modes = spell<Mode>("mode", "A", "B", "C");

struct AbsentPlugin {
    std::string file;
    std::string reason;
};

struct ConfigInUse {
    std::string file;
    std::string digest;
};

// What a run was asked to do, and with what. It heads a results file, and `merge` compares it.
struct RunInfo {
    std::string tree;
    std::string tree_hash;  // Empty unless results are kept.
    Selection selection;
    Mode mode = Mode::A;
    FleetOptions fleet;
    Level max_level = Level::Full;
    Passes passes;
    std::vector<std::string> verification_flags;  // Those that are not at their defaults.
    std::vector<std::string> allowances;          // The flags that let something pass which would fail.
    std::map<std::string, ConfigInUse> configs;   // By engine, for those that have one.
    bool enforce = true;
    bool strict = false;
    Platform platform = Platform::Linux;
    std::vector<PluginInfo> plugins;
    std::vector<AbsentPlugin> absent_plugins;
    // "NAME=VALUE" for each variable of the environment that left out cases or passes. It is only shown: what
    // it did is recorded above.
    std::vector<std::string> narrowing_variables;

    // Each engine's arch, by its name. With several targets, it has several.
    std::multimap<std::string, std::string> archs() const {
        std::multimap<std::string, std::string> all;
        for (const PluginInfo& plugin : plugins) {
            for (const EngineInfo& engine : plugin.engines) {
                all.emplace(engine.name, engine.arch());
            }
        }
        return all;
    }
};

}  // namespace claimgate
