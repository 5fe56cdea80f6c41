#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace claimgate::os {

// "linux", "windows" or "macos".
std::string_view platform();

std::filesystem::path executable_path();
std::int64_t process_id();

// Nothing if the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

// The cores that this process may use, within its affinity mask and its container's quota.
int usable_cores();

// The bytes that this process could still fill, within its container's limit and its own.
std::uint64_t available_memory();

// Nothing if the stream is not a terminal.
std::optional<int> terminal_width(std::FILE* stream);

// From here on, Ctrl-C and a request to terminate make interrupted() true, and leave the program this long
// to end by itself.
inline constexpr std::chrono::milliseconds time_to_wind_up{600};
void catch_interrupts();
bool interrupted();

inline const char* default_python() {
    return executable_path().extension() == ".exe" ? "python" : "python3";
}

}  // namespace claimgate::os
