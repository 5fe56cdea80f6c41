#pragma once

#include <chrono>
#include <list>
#include <optional>

#include "claimgate/engine.h"
#include "host/messages.hpp"
#include "os/shared_memory.hpp"

namespace claimgate {

// A plugin loaded into this process, which is a worker. A breach of the ABI becomes an Error status.
class HostedPlugin {
public:
    // With no `table`, open() loads the file that it is asked for.
    explicit HostedPlugin(const claimgate_plugin* table);
    HostedPlugin(const HostedPlugin&) = delete;
    HostedPlugin& operator=(const HostedPlugin&) = delete;
    ~HostedPlugin();

    OpenAnswer open(const OpenRequest& request);
    // Call this only after open() gave Ok.
    Answer answer(const Request& request);

private:
    struct Host : claimgate_host {
        HostedPlugin* owner;
    };

    void load(const OpenRequest& request, claimgate_open_options& options);
    PluginInfo show_only(const std::vector<std::string>& names);
    Status query(const std::string& graph);
    Status build_and_run(const Request& request, const std::string& graph);
    Status execute(claimgate_plan* plan, const BufferTable& table, std::uint32_t runs);
    Status checked(claimgate_status status);
    void check_engines();
    void breach(const std::string& what);

    template <class Struct>
    std::optional<Struct> received(std::string_view callback, bool is_its_time, const Struct* given);
    void explain(const char* reason);
    void report_time(double seconds);
    void describe_session(const claimgate_session_info* given);
    void add_engine(const claimgate_engine_info* given);
    void give_verdict(const claimgate_verdict* given);

    Host host_;
    std::optional<claimgate_plugin> table_;
    claimgate_session* session_ = nullptr;
    std::optional<claimgate_plan*> plan_;  // A plugin's handle may be null.
    bool is_open_ = false;
    bool is_in_query_ = false;
    PluginInfo info_;
    Answer answer_;
    std::string breach_;
    std::optional<std::chrono::nanoseconds> reported_time_;
    std::vector<std::uint32_t> shown_;  // The plugin's number for each engine that the parent knows of.
    std::list<os::SharedMemory> tensors_;
};

}  // namespace claimgate
