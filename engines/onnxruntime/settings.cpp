#include "onnxruntime/settings.hpp"

#include "base/spelling.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::ort {
namespace {

GraphOptimizationLevel level_named(const std::string& word) {
    constexpr auto names =
        spell<std::size_t>("graph_optimization_level", "disable", "basic", "extended", "all");
    constexpr std::array values{ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_ALL};
    const std::optional<std::size_t> index = names.find(word);
    if (!index) {
        throw Error(names.unknown(word));
    }
    return values.at(*index);
}

}  // namespace

Settings::Settings(const claimgate_open_options& options) {
    constexpr std::array<std::string_view, 7> known{"graph_optimization_level",
                                                    "custom_op_library",
                                                    "provider.*",
                                                    "session.*",
                                                    "optimization.*",
                                                    "mlas.*",
                                                    "ep.*"};
    for (const auto& [key, value] : sdk::engine_options_in(options)) {
        if (std::ranges::none_of(known, [&](std::string_view glob) { return glob_matches(glob, key); })) {
            throw Error(unknown_word("option", key, known));
        }
        if (key == "graph_optimization_level") {
            optimization_level = level_named(value);
        } else if (key == "custom_op_library") {
            custom_op_libraries.emplace_back(value);
        } else if (key.starts_with("provider.")) {
            of_provider[key.substr(key.find('.') + 1)] = value;
        } else {
            config_entries[key] = value;
        }
        description += sformat("{}{}={}", description.empty() ? "" : ", ", key, value);
    }
}

void Settings::apply(const Runtime& runtime, OrtSessionOptions& session) const {
    if (optimization_level) {
        runtime.check(runtime->SetSessionGraphOptimizationLevel(&session, *optimization_level));
    }
    for (const std::filesystem::path& library : custom_op_libraries) {
        runtime.check(runtime->RegisterCustomOpsLibrary_V2(&session, library.c_str()));
    }
    // ONNX Runtime warns of an entry that is set twice.
    KeyValues entries = config_entries;
    entries.insert({{"session.intra_op.allow_spinning", "0"}, {"session.strict_shape_type_inference", "1"}});
    for (const auto& [key, value] : entries) {
        runtime.check(runtime->AddSessionConfigEntry(&session, key.c_str(), value.c_str()));
    }
}

}  // namespace claimgate::ort
