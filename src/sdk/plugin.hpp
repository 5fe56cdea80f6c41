#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "claimgate/engine.h"
#include "graph/graph.hpp"
#include "os/shared_library.hpp"

// Lets a plugin be a C++ class: turns the ABI's calls into virtual calls, and exceptions into statuses.
namespace claimgate::sdk {

// Ends a call with a status and its reason. Any other exception becomes CLAIMGATE_ERROR.
class Refusal : public std::runtime_error {
public:
    Refusal(claimgate_status status, const std::string& reason)
        : std::runtime_error(reason), status_(status) {}
    claimgate_status status() const { return status_; }

private:
    claimgate_status status_;
};

[[noreturn]] void decline(const std::string& reason);

// A graph that does not parse is refused as CLAIMGATE_INVALID_GRAPH. Its shapes may still disagree:
// `expected_rejection` cases arrive unvalidated.
Graph parse(std::string_view graph_json);

struct Verdict {
    std::uint32_t engine = 0;
    claimgate_status status = CLAIMGATE_OK;
    std::string reason;
    std::string implementation;
    claimgate_arithmetic arithmetic = 0;
};

// One engine's verdict from a function that returns the implementation's name, or throws.
Verdict verdict_of(std::uint32_t engine, const std::function<std::string()>& choose_implementation);

// Whether the run is about this engine. If not, a query need not give its verdict.
bool is_wanted(std::string_view engine, const claimgate_open_options& options);

// The user's settings, as keys and values in their order.
std::vector<std::pair<std::string, std::string>> engine_options_in(const claimgate_open_options& options);

// For claimgate_engine_info.device.
std::string gpu_name(int device_index);

// The files of the library `stem` in a folder, under any version's name.
std::vector<std::string> libraries_in(const std::filesystem::path& folder, const std::string& stem);
// The first that loads. Throws an Error with each one's reason if none does.
os::SharedLibrary first_library_of(const std::vector<std::string>& names);

// A copy in which the fields that an older host lacks are zero.
claimgate_buffer with_all_fields(const claimgate_buffer& buffer);

class Buffers {
public:
    explicit Buffers(std::span<const claimgate_buffer* const> all) : all_(all) {}
    const claimgate_buffer& operator[](Uid uid) const;
    std::span<const claimgate_buffer* const> all() const { return all_; }

private:
    std::span<const claimgate_buffer* const> all_;
};

class Plan {
public:
    virtual ~Plan() = default;
    virtual void execute(const Buffers& buffers) = 0;

    // The seconds of the latest run, if the plan times its kernels apart from its copies.
    std::optional<std::chrono::duration<double>> own_time;
};

class Session {
public:
    virtual ~Session() = default;
    // One verdict for each engine that is wanted, the most preferred first.
    virtual std::vector<Verdict> query(std::string_view graph_json) = 0;
    virtual std::unique_ptr<Plan> build(std::uint32_t engine, std::string_view graph_json) = 0;
};

// Opens a session, and tells the host about its engines.
using Opener = std::unique_ptr<Session> (*)(const claimgate_host& host,
                                            const claimgate_open_options& options);

// The table for claimgate_get_plugin() to return. A library holds one plugin.
const claimgate_plugin* plugin_table(std::uint32_t host_abi_version, const char* name, Opener open,
                                     const char* foreign_symbol = nullptr);

}  // namespace claimgate::sdk
