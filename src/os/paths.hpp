#pragma once

#include <filesystem>
#include <span>

// What std::filesystem and std::ifstream get wrong on Windows. Everything throws std::system_error.
namespace claimgate::os {

// The absolute path, with no `.` or `..` in it. That of a share still starts with \\server.
std::filesystem::path full_path(const std::filesystem::path& path);

// The absolute path, with links and junctions resolved as far as it exists.
std::filesystem::path real_path(const std::filesystem::path& path);

// Renames in one step, over any file of that name.
void rename_over(const std::filesystem::path& from, const std::filesystem::path& to);

// Fills `bytes` from the start of a file, which may meanwhile be replaced. False if it is too short.
bool read_start(const std::filesystem::path& file, std::span<char> bytes);

}  // namespace claimgate::os
