#include "host/fleet.hpp"

#include <algorithm>

#include "host/plugin_files.hpp"
#include "host/plugin_setup.hpp"
#include "os/paths.hpp"
#include "os/system.hpp"
#include "results/log_text.hpp"

namespace claimgate {
namespace {

// A library given with --engine-library. Which plugin wraps it is found by offering it to each.
struct OfferedLibrary {
    fs::path path;
    bool taken = false;
    std::string refusals;
};

std::unique_ptr<Plugin> load_with_any_of(std::vector<OfferedLibrary>& libraries, WorkerOptions options) {
    for (OfferedLibrary& library : libraries) {
        options.open.library_path = os::full_path(library.path).string();
        try {
            if (auto plugin = std::make_unique<Plugin>(options); plugin->has_loaded(library.path)) {
                library.taken = true;
                return plugin;
            }
        } catch (const PluginNotLoaded& failure) {
            library.refusals +=
                sformat("\n{}: {}", fs::path(options.open.plugin_file).stem().string(), failure.reason());
        }
    }
    return nullptr;
}

std::vector<fs::path> plugin_files(const FleetOptions& options) {
    if (options.articles.empty()) {
        return default_plugins();
    }
    std::vector<fs::path> files;
    for (const std::string& article : options.articles) {
        if (fs::path file = find_plugin(article); std::ranges::find(files, file) == files.end()) {
            files.push_back(std::move(file));
        }
    }
    return files;
}

Mode mode_of(const FleetOptions& options) {
    if (options.engine) {
        return Mode::C;
    }
    return options.articles.empty() && options.only_engines.empty() ? Mode::A : Mode::B;
}

}  // namespace

std::vector<Answer> Engine::build(std::span<const Request> batch) const {
    const auto turn =
        device != nullptr && !batch.empty() ? std::unique_lock(*device) : std::unique_lock<std::mutex>();
    return plugin->ask(batch);
}

Answer Engine::converse(std::string_view case_key, const Plugin::Talk& talk) const {
    if (caller) {
        return caller(talk);
    }
    const auto turn = device != nullptr ? std::unique_lock(*device) : std::unique_lock<std::mutex>();
    return plugin->converse(case_key, talk);
}

Fleet::Fleet(const FleetOptions& options) : options_(options), mode_(mode_of(options)) {
    if (options.engine_log) {
        log_.emplace(*options.engine_log);
    }
    load_plugins(options);
    keep_only_wanted_plugins();
    for (const auto& plugin : plugins_) {
        add_engines(*plugin, options);
    }
    if (options.engine && std::ranges::all_of(engines_, &Engine::is_sibling)) {
        std::vector<std::string_view> names(engines_.size());
        std::ranges::transform(engines_, names.begin(),
                               [](const Engine& e) { return std::string_view(e.info.name); });
        throw Error(unknown_word("engine", *options.engine, names));
    }
}

void Fleet::load_plugins(const FleetOptions& options) {
    std::vector<OfferedLibrary> libraries;
    for (const fs::path& path : options.libraries) {
        if (!fs::exists(path)) {
            throw Error({path.string()}, "no such library");
        }
        libraries.push_back({path});
    }
    std::vector<WorkerOptions> workers;
    for (const fs::path& file : plugin_files(options)) {
        std::ranges::move(worker_options_for(file, options), std::back_inserter(workers));
    }
    std::optional<PluginNotLoaded> failure;
    for (WorkerOptions& worker : workers) {
        if (log_) {
            worker.on_output = [this](std::string_view text) { log(text); };
        }
        try {
            auto plugin = load_with_any_of(libraries, worker);
            plugins_.push_back(plugin ? std::move(plugin) : std::make_unique<Plugin>(worker));
        } catch (const PluginNotLoaded& not_loaded) {
            if (options.articles.empty() && not_loaded.is_absent()) {
                absent_.push_back({worker.open.plugin_file, not_loaded.reason()});
            } else if (!failure) {
                failure = not_loaded;
            }
        }
    }
    // Going on with the default library would be a green run of the wrong thing.
    for (const OfferedLibrary& library : libraries) {
        if (!library.taken) {
            throw PluginNotLoaded(library.path.string(), Status::Error,
                                  "no plugin took this library" + library.refusals);
        }
    }
    if (failure) {
        throw PluginNotLoaded(*failure);
    }
}

void Fleet::keep_only_wanted_plugins() {
    std::vector<std::string_view> names;
    for (const auto& plugin : plugins_) {
        std::ranges::copy(plugin->info().left_out, std::back_inserter(names));
        for (const EngineInfo& engine : plugin->info().engines) {
            names.emplace_back(engine.name);
        }
    }
    for (const std::string& wanted : options_.only_engines) {
        if (std::ranges::count(names, wanted) == 0) {
            throw Error("--only-engine: " + unknown_word("engine", wanted, names));
        }
    }
    if (!options_.only_engines.empty()) {
        std::erase_if(plugins_, [](const auto& plugin) { return plugin->info().engines.empty(); });
        absent_.clear();
    }
}

void Fleet::add_engines(Plugin& plugin, const FleetOptions& options) {
    std::uint32_t index = 0;
    for (const EngineInfo& info : plugin.info().engines) {
        for (const Engine& other : engines_) {
            if (other.info.name == info.name &&
                (other.plugin->info().file != plugin.info().file || other.info.arch() == info.arch())) {
                throw Error(sformat("{} and {} both offer {}, so its claims would be ambiguous",
                                    other.plugin->info().file, plugin.info().file, info.name));
            }
        }
        engines_.push_back({.plugin = &plugin,
                            .index = index++,
                            .info = info,
                            .target = Target{info.arch(), *platforms.find(os::platform())},
                            .is_sibling = options.engine && *options.engine != info.name,
                            .device = info.device.empty() ? nullptr : &devices_[info.device]});
    }
}

void Fleet::log(std::string_view text) {
    const std::lock_guard lock(log_mutex_);
    log_->write(inert_in_logs(text));
    log_->flush();
}

}  // namespace claimgate
