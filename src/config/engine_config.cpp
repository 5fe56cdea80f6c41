#include "config/engine_config.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "config/entry_reader.hpp"

namespace claimgate {

EngineConfig::EngineConfig(fs::path file, const FileSource& files) : file_(std::move(file)) {
    entries_ = read_entries(file_, files, warnings_);
    for (std::size_t id = 0; id < entries_.size(); ++id) {
        for (const std::string& glob : entries_[id].filters) {
            filters_[entries_[id].kind].add(glob, id);
        }
    }
}

std::array<std::string, 2> EngineConfig::file_names_for(const std::string& engine) {
    std::string portable = engine;
    std::ranges::replace(portable, ':', '_');
    return {portable + ".toml", engine + ".toml"};
}

std::optional<fs::path> EngineConfig::file_for(const fs::path& location, const std::string& engine,
                                               const FileSource& files) {
    if (files.kind_of(location) != FileSource::Kind::Folder) {
        return location;
    }
    for (const std::string& name : file_names_for(engine)) {
        if (files.has(location / name)) {
            return location / name;
        }
    }
    return std::nullopt;
}

std::string EngineConfig::digest() const {
    constexpr std::size_t digits = 16;
    Hash hash;
    for (const ConfigEntry& entry : entries_) {
        hash.add(entry.describe() + '\n');
    }
    return entries_.empty() ? "" : hash.finish().substr(0, digits);
}

std::vector<const ConfigEntry*> EngineConfig::matching(ConfigEntry::Kind kind,
                                                       std::string_view test_name) const {
    std::vector<const ConfigEntry*> found;
    if (const auto index = filters_.find(kind); index != filters_.end()) {
        for (const std::size_t id : index->second.ids_matching(test_name)) {
            found.push_back(&entries_[id]);
        }
    }
    return found;
}

std::optional<std::string> EngineConfig::skip_reason(std::string_view test_name, std::string_view raw_arch,
                                                     Platform platform) const {
    for (const ConfigEntry* skip : matching(ConfigEntry::Kind::Skip, test_name)) {
        if (skip->applies_on(raw_arch, platform)) {
            return skip->reason;
        }
    }
    return std::nullopt;
}

std::optional<FixedTolerance> EngineConfig::tolerance(std::string_view test_name) const {
    const auto overrides = matching(ConfigEntry::Kind::Tolerance, test_name);
    return overrides.empty() ? std::nullopt : std::optional(overrides.back()->tolerance);
}

std::optional<Validator> EngineConfig::validator(std::string_view test_name, const Tensor& tensor) const {
    std::optional<Validator> last;
    for (const ConfigEntry* entry : matching(ConfigEntry::Kind::Validator, test_name)) {
        if (entry->applies_to(tensor)) {
            last = entry->validator;
        }
    }
    return last;
}

std::vector<const ConfigEntry*> EngineConfig::pass_skips(std::string_view test_name) const {
    std::vector<const ConfigEntry*> skips = matching(ConfigEntry::Kind::PassSkip, test_name);
    std::ranges::copy(matching(ConfigEntry::Kind::ExactPassSkip, test_name), std::back_inserter(skips));
    return skips;
}

const EngineConfig& EngineConfigs::of(std::string_view name) const {
    static const EngineConfig none;
    const auto found = by_name.find(name);
    return found != by_name.end() ? found->second : none;
}

}  // namespace claimgate
