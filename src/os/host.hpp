#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace claimgate::os {

// What kind of machine this is. Nothing here tells one machine from another of its kind.
struct Host {
    std::string release;  // Of the kernel.
    std::string machine;  // Such as "x86_64".
    std::string distribution;
    bool is_container = false;
    std::string cpu_model;
    std::vector<std::string> cpu_features;  // Those that decide which kernels an engine picks.
};

Host describe_host();

// Who and where this process is, by the system's records rather than by the environment.
struct Identity {
    std::string user;
    std::string host;
    std::string home;
};

Identity identity();

bool is_executable_file(const std::filesystem::path& file);

// A new folder in the system's temporary one, which only this user can enter. Throws std::system_error.
std::filesystem::path make_private_folder(const std::string& prefix);

}  // namespace claimgate::os
