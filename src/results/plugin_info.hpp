#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

// What a plugin says of itself when it opens, and results files keep.
namespace claimgate {

struct EngineInfo {
    std::string name;
    std::string raw_arch;
    std::string device;  // Empty for the CPU.
    std::uint64_t memory_bytes = 0;
    bool exact_on_integers = true;
    std::uint64_t takes = 0;  // A claimgate_buffer_kinds.
    std::string version;      // Its own, or else that of its plugin's library.

    // As claims spell it.
    std::string arch() const { return raw_arch.substr(0, raw_arch.find(':')); }
    bool operator==(const EngineInfo&) const = default;
};

struct PluginInfo {
    std::string file;
    std::string name;
    std::string version;
    std::string library_file;
    std::string library_version;
    std::string rocm_version;
    std::uint32_t max_workers = 0;
    std::vector<EngineInfo> engines;
    std::vector<std::string> left_out;  // The names of those that --only-engine hides.
};

// "onednn 0.1.0 with /usr/lib/libdnnl.so.2.6 (2.6.3)".
inline std::string describe(const PluginInfo& plugin) {
    std::string text(trim(sformat("{} {}", plugin.name, plugin.version)));
    if (!plugin.library_file.empty()) {
        text += sformat(" with {}", plugin.library_file);
    }
    text += plugin.library_version.empty() ? "" : sformat(" ({})", plugin.library_version);
    for (const EngineInfo& engine : plugin.engines) {
        text +=
            engine.version == plugin.library_version ? "" : sformat(", {} {}", engine.name, engine.version);
    }
    return text;
}

}  // namespace claimgate
