#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

// What a plugin says of itself when it opens, and results files keep.
namespace claimgate {

inline constexpr std::array<std::string_view, 2> cpu_families{"x86_64", "aarch64"};

inline bool is_cpu_family(std::string_view arch) {
    return std::ranges::count(cpu_families, arch) > 0;
}

struct EngineInfo {
    std::string name;
    std::string raw_arch;
    std::string device;  // Empty for the CPU.
    std::uint64_t memory_bytes = 0;
    bool exact_on_integers = true;
    std::uint64_t takes = 0;    // A claimgate_buffer_kinds.
    std::string version;        // Its own, or else that of its plugin's library.
    bool is_described = false;  // Its device is not here, so it can only be asked to accept and to build.
    std::string description;    // Of a device that is here.

    // The arch as claims spell it. For a family of CPUs, the raw arch is "FAMILY:CPU".
    std::string arch() const { return raw_arch.substr(0, raw_arch.find(':')); }
    // Empty unless its claims are for a family.
    std::string cpu_in_family() const {
        return is_cpu_family(arch()) && raw_arch != arch() ? raw_arch.substr(arch().size() + 1) : "";
    }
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
    std::string settings;               // Those in force, in the plugin's words.
    std::vector<std::string> options;   // As the user wrote them.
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
    return plugin.settings.empty() ? text : sformat("{}; {}", text, plugin.settings);
}

}  // namespace claimgate
