#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "claims/claims.hpp"
#include "host/plugin.hpp"
#include "results/run_info.hpp"

namespace claimgate {

struct Engine {
    Plugin* plugin;
    std::uint32_t index;  // Within its plugin.
    EngineInfo info;
    Target target;
    bool is_sibling = false;       // Loaded in mode C, but not the one named.
    std::mutex* device = nullptr;  // Shared by the engines that must take turns.

    // Stands in for a plugin when the kernel runs in the program that called claimgate.check().
    std::function<Answer(const Plugin::Talk&)> caller;

    // These call the plugin's ask() and converse(), once this engine has its turn on its device.
    std::vector<Answer> build(std::span<const Request> batch) const;
    Answer converse(std::string_view case_key, const Plugin::Talk& talk) const;
};

// The plugins of one run, loaded, and their engines in plugin order.
class Fleet {
public:
    // Throws an Error, such as PluginNotLoaded, unless all that was named is there.
    explicit Fleet(const FleetOptions& options);

    const FleetOptions& options() const { return options_; }
    Mode mode() const { return mode_; }
    const std::vector<std::unique_ptr<Plugin>>& plugins() const { return plugins_; }
    const std::vector<Engine>& engines() const { return engines_; }
    // Default plugins whose runtime or device is not on this machine.
    const std::vector<AbsentPlugin>& absent() const { return absent_; }

private:
    void load_plugins(const FleetOptions& options);
    void keep_only_wanted_plugins();
    void add_engines(Plugin& plugin, const FleetOptions& options);
    void log(std::string_view text);

    FleetOptions options_;
    Mode mode_;
    std::mutex log_mutex_;
    std::optional<FileWriter> log_;
    std::vector<std::unique_ptr<Plugin>> plugins_;
    std::vector<Engine> engines_;
    std::vector<AbsentPlugin> absent_;
    std::map<std::string, std::mutex> devices_;
};

}  // namespace claimgate
