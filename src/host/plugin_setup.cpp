#include "host/plugin_setup.hpp"

#include <algorithm>

#include "host/plugin_files.hpp"
#include "host/targets.hpp"
#include "os/cpu.hpp"
#include "os/paths.hpp"

namespace claimgate {
namespace {

std::string_view key_of_option(std::string_view option) {
    return option.substr(0, option.find('='));
}

PluginSetup setup_for(const fs::path& plugin_file, const FleetOptions& options) {
    PluginSetup setup;
    for (const auto& [article, listed] : options.setups) {
        if (find_plugin(article) == plugin_file) {
            setup = listed;
        }
    }
    std::vector<std::string> flagged;
    for (const std::string& option : options.engine_options) {
        const std::size_t colon = key_of_option(option).rfind(':');
        if (colon == std::string::npos || find_plugin(option.substr(0, colon)) == plugin_file) {
            flagged.push_back(option.substr(colon + 1));
        }
    }
    std::erase_if(setup.options, [&](const std::string& option) {
        return std::ranges::count(flagged, key_of_option(option), key_of_option) > 0;
    });
    std::ranges::move(flagged, std::back_inserter(setup.options));
    setup.arch_family = options.arch_family.value_or(setup.arch_family);
    setup.targets = options.targets.empty() ? setup.targets : options.targets;
    if (!options.only_engines.empty()) {
        setup.engines.clear();
    }
    return setup;
}

std::string with_path_resolved(const std::string& option, const fs::path& folder) {
    const std::string_view key = key_of_option(option);
    const std::string value = option.substr(key.size() + 1);
    const bool is_path = value.starts_with("./") || value.starts_with("../");
    return is_path ? sformat("{}={}", key, os::full_path(folder / value).string()) : option;
}

}  // namespace

std::vector<WorkerOptions> worker_options_for(const fs::path& plugin_file, const FleetOptions& options) {
    const PluginSetup setup = setup_for(plugin_file, options);
    OpenRequest open{.plugin_file = plugin_file.string(),
                     .library_path = setup.library ? os::full_path(*setup.library).string() : "",
                     .device_index = options.device_index,
                     .threads = options.threads,
                     .only_engines = setup.engines.empty() ? options.only_engines : setup.engines,
                     .test_engine = options.engine.value_or("")};
    for (const std::string& option : setup.options) {
        open.engine_options.push_back(with_path_resolved(option, setup.folder));
    }
    std::vector<WorkerOptions> all;
    for (const std::string& target :
         setup.targets.empty() ? std::vector{std::string(present_device)} : setup.targets) {
        open.target = target == present_device ? "" : description_of(target);
        all.push_back({.open = open,
                       .python = options.python,
                       .timeout = std::chrono::duration<double>(options.timeout_seconds),
                       .setup = setup});
    }
    return all;
}

void apply_setup(const PluginSetup& setup, PluginInfo& info) {
    info.options = setup.options;
    std::vector<std::string_view> names(info.left_out.begin(), info.left_out.end());
    for (EngineInfo& engine : info.engines) {
        names.emplace_back(engine.name);
        if (engine.device.empty() && !engine.is_described && setup.arch_family == os::processor_family()) {
            engine.raw_arch = sformat("{}:{}", setup.arch_family, engine.raw_arch);
        }
    }
    for (const std::string& wanted : setup.engines) {
        if (std::ranges::count(names, wanted) == 0) {
            throw Error(
                sformat("the manifest's entry for {}: {}", info.name, unknown_word("engine", wanted, names)));
        }
    }
}

}  // namespace claimgate
