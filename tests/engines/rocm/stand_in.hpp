#pragma once

// A strict stand-in for the HIP runtime, hipDNN's backend and two hipDNN plugins. It shares no declaration
// with the bridge. Two variables steer it:
//
//   STAND_IN_PLAYS   what to play, separated by commas, such as "miopen:query-fails,backend:hides-failures"
//   STAND_IN_LOG     a file that gets a line for each misuse, each leak, and a few calls of interest
#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
#include "claimgate/engine.h"
#include "os/system.hpp"

#define STAND_IN_API extern "C" CLAIMGATE_EXPORT

namespace claimgate::stand_in {

inline bool plays(std::string_view part) {
    const std::string parts = os::environment_variable("STAND_IN_PLAYS").value_or("");
    return std::ranges::count(split(parts, ','), part) > 0;
}

inline void log(const std::string& line) {
    if (const auto file = os::environment_variable("STAND_IN_LOG")) {
        os::OutputFile(*file, os::OutputFile::Mode::Append).write(line + "\n");
    }
}

constexpr std::int64_t engine_id(std::string_view name) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char character : name) {
        hash = (hash ^ static_cast<unsigned char>(character)) * 0x100000001b3;
    }
    return static_cast<std::int64_t>(hash);
}
static_assert(engine_id("MIOPEN_ENGINE") == 1563989756945604898);

struct PluginIdentity {
    std::string name;
    std::vector<const char*> engines;
};
PluginIdentity plugin_identity();

// A real plugin is given FlatBuffers; ours are given the JSON.
struct DeviceBuffer {
    std::int64_t uid;
    void* pointer;
};

}  // namespace claimgate::stand_in

// What the other stand-ins use of the runtime.
// NOLINTBEGIN(readability-identifier-naming)
STAND_IN_API int hipMemcpy(void* to, const void* from, std::size_t size, int kind);
STAND_IN_API int hipMemGetAddressRange(void** base, std::size_t* size, void* pointer);
STAND_IN_API int hipStreamGetDevice(void* stream, int* device);
STAND_IN_API int hipLaunchHostFunc(void* stream, void (*function)(void*), void* argument);
// NOLINTEND(readability-identifier-naming)
