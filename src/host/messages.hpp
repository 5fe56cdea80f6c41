#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/spelling.hpp"
#include "results/plugin_info.hpp"

// What claimgate and a worker say to each other.
namespace claimgate {

// The ABI's statuses, in its order, and then those that only the parent can see.
enum class Status {
    Ok,
    Declined,
    InvalidGraph,
    Unavailable,
    OutOfMemory,
    DeviceLost,
    Error,
    Crashed,
    TimedOut
};

inline constexpr auto statuses =
    spell<Status>("status", "ok", "declined", "invalid graph", "unavailable", "out of memory", "device lost",
                  "error", "crashed", "timed out");

// Whether the worker's state can no longer be trusted.
constexpr bool is_fault(Status status) {
    return status >= Status::Unavailable;
}

struct OpenRequest {
    std::string plugin_file;
    std::string library_path;
    std::int32_t device_index = 0;
    std::int32_t threads = 1;
    std::vector<std::string> only_engines;  // None means all.
    std::string test_engine;
    std::vector<std::string> engine_options;
    std::string target;  // Its description.
};

// Where one tensor lies in the shared memory.
struct BufferPlace {
    std::int64_t uid = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    bool is_view = false;
    std::int64_t owner = 0;
    std::uint64_t start_offset = 0;
};

// Shared memory of just this size serves case after case, so a worker keeps it mapped.
inline constexpr std::uint64_t reused_memory_size = 56 << 20;

struct BufferTable {
    std::string memory_name;
    std::uint64_t memory_size = 0;
    std::uint64_t guard_size = 0;
    std::vector<BufferPlace> places;
};

// Build makes a plan and destroys it. Execute runs the plan that the worker holds, and first makes it if it
// holds none. Release destroys that, and must follow before the worker is asked about another graph.
struct Request {
    enum class Kind { Query, Build, Execute, Release };
    Kind kind = Kind::Query;
    std::uint32_t engine = 0;
    std::string_view graph;
    BufferTable buffers;
    std::string_view case_key;  // Stays in the parent.
    std::uint32_t runs = 1;     // Of an Execute, back to back.
};

struct Verdict {
    std::uint32_t engine = 0;
    Status status = Status::Error;
    std::string reason;
    std::string implementation;
    bool exact_on_integers = true;
};

struct Answer {
    Status status = Status::Error;
    std::string reason;
    std::vector<Verdict> verdicts;  // If a query is Ok: one for each engine, the most preferred first.
    std::int64_t nanoseconds = 0;   // If an Execute is Ok: its quickest run.

    // The rest is added by the parent.
    std::string output;     // The end of what the engine printed meanwhile.
    bool unstable = false;  // This is a fault that did not recur in a fresh worker.

    bool has_fault() const;
};

// The reason why a library that is something else does not load.
inline constexpr std::string_view is_no_plugin =
    "it does not export claimgate_get_plugin, and no bridge recognises it";

struct OpenAnswer {
    Status status = Status::Error;
    std::string reason;
    PluginInfo plugin;
};

}  // namespace claimgate
