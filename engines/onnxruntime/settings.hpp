#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "claimgate/engine.h"
#include "onnxruntime/runtime.hpp"

namespace claimgate::ort {

using KeyValues = std::map<std::string, std::string>;

// The user's options. docs/onnxruntime.md lists the keys.
struct Settings {
    Settings() = default;
    // Throws an Error for a key or a value that is not known.
    explicit Settings(const claimgate_open_options& options);

    // Lays all but the provider's over a session's options.
    void apply(const Runtime& runtime, OrtSessionOptions& session) const;

    std::optional<GraphOptimizationLevel> optimization_level;
    std::vector<std::filesystem::path> custom_op_libraries;
    KeyValues config_entries;
    KeyValues of_provider;
    std::string description;
};

}  // namespace claimgate::ort
