#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>

#include "os/shared_library.hpp"
#include "stand_in.hpp"

// Plays backend:hides-failures (a plugin that fails when asked is only left out of the ranking),
// backend:no-device-properties, backend:graph-too-new, backend:no-notes and backend:notes-winograd.
namespace claimgate::stand_in {

enum Status {
    Success = 0,
    NotInitialized = 1,
    BadParam = 2,
    NotFinalized = 4,
    NotSupported = 8,
    InternalError = 9,
    PluginError = 14
};

struct Failure : std::runtime_error {
    Failure(Status code, const std::string& reason) : std::runtime_error(reason), status(code) {}
    Status status;
};

// Logs a misuse, and fails the call.
[[noreturn]] void misuse(const std::string& what, Status status);

inline void demand(bool condition, const std::string& what, Status status = BadParam) {
    if (!condition) {
        misuse(what, status);
    }
}

// Runs the body of an exported function.
int guarded(const std::function<void()>& body);

struct Plugin {
    fs::path file;
    os::SharedLibrary library;
    std::vector<std::int64_t> engines;
    void* handle = nullptr;  // Null if it could not create one.

    template <class... Arguments>
    void call(const char* name, Arguments... arguments) const {
        if (library.find<int(Arguments...)>(name)(arguments...) != 0) {
            const char* reason = nullptr;
            library.find<void(const char**)>("hipdnnPluginGetLastErrorString")(&reason);
            throw Failure(PluginError, sformat("{}: {}", name, reason));
        }
    }
};

struct Handle {
    std::vector<Plugin> plugins;
    void* stream = nullptr;
};

// Demands that this is the live handle.
Handle& handle_at(void* pointer);
std::size_t live_descriptors();

// Throws a Failure for JSON that the real backend would not read. Shapes are for the engines to check.
void read_graph(const std::string& text);

}  // namespace claimgate::stand_in
