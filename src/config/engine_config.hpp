#pragma once

#include <map>

#include "base/file_source.hpp"
#include "config/entry.hpp"
#include "config/glob_index.hpp"

namespace claimgate {

// One engine's TOML file: what it may skip, where it is known to fail, and how closely it must match.
class EngineConfig {
public:
    EngineConfig() = default;
    // Throws an Error with its place.
    explicit EngineConfig(fs::path file, const FileSource& files = disk());

    // `location` is one file for any engine, or a folder of ENGINE.toml. Nothing if the engine has none
    // there.
    static std::optional<fs::path> file_for(const fs::path& location, const std::string& engine,
                                            const FileSource& files = disk());
    // The first of these that exists is the engine's. In it a colon is `_`, since Windows allows none.
    static std::array<std::string, 2> file_names_for(const std::string& engine);

    const fs::path& file() const { return file_; }
    // Those of each kind are in the order of the file.
    const std::vector<ConfigEntry>& entries() const { return entries_; }
    // Warnings about unknown keys.
    const std::vector<Error>& warnings() const { return warnings_; }
    // Changes with what the entries do, but not with comments, reasons or layout. Empty if there are none.
    std::string digest() const;

    std::vector<const ConfigEntry*> matching(ConfigEntry::Kind kind, std::string_view test_name) const;

    // The reason of the first skip that matches.
    std::optional<std::string> skip_reason(std::string_view test_name, std::string_view raw_arch,
                                           Platform platform) const;
    // The tolerance of the last override that matches.
    std::optional<FixedTolerance> tolerance(std::string_view test_name) const;
    std::optional<Validator> validator(std::string_view test_name, const Tensor& tensor) const;
    // The entries of `pass_skips` and `exact_pass_skips`.
    std::vector<const ConfigEntry*> pass_skips(std::string_view test_name) const;

private:
    fs::path file_;
    std::vector<ConfigEntry> entries_;
    std::map<ConfigEntry::Kind, GlobIndex> filters_;  // Their ids are places in entries_.
    std::vector<Error> warnings_;
};

// Configurations by name, such as their engine's. Any other name has an empty one.
struct EngineConfigs {
    std::map<std::string, EngineConfig, std::less<>> by_name;

    const EngineConfig& of(std::string_view name) const;
};

}  // namespace claimgate
