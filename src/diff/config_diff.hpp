#pragma once

#include "catalog/case.hpp"
#include "config/config_files.hpp"
#include "diff/base.hpp"
#include "diff/change.hpp"

namespace claimgate {

// One place's configuration, before and now.
struct ConfigPair {
    std::string label;  // What the place is called in messages.
    ConfigFiles before;
    ConfigFiles now;

    // Entries that came or went, and files that do not load.
    std::vector<Change> changes() const;
    bool differs() const;
};

// Whether a skip or an expected failure applies to this claim now, in a way that none did before.
const ConfigEntry* newly_applying(ConfigEntry::Kind kind, const Target& target, const EngineConfig& before,
                                  const Case& was, const EngineConfig& now, const Case& is);

// A phrase for each that is skipped now, on some machine or version where it was not.
std::set<std::string> newly_skipped_passes(const EngineConfig& before, const Case& was,
                                           const EngineConfig& now, const Case& is);
// The same, for each allowance that widens a bound of the case.
std::set<std::string> new_allowances(const EngineConfig& before, const Case& was, const EngineConfig& now,
                                     const Case& is);

}  // namespace claimgate
