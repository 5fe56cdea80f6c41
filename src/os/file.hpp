#pragma once

#include <filesystem>
#include <string_view>

#include "os/handle.hpp"

namespace claimgate::os {

// A file being written, with no buffering. Everything throws std::system_error.
class OutputFile {
public:
    enum class Mode { Truncate, Append };
    OutputFile(const std::filesystem::path& path, Mode mode);

    // When appending, what other processes write never lands inside `bytes`.
    void write(std::string_view bytes);
    // Returns once the bytes are on the disk.
    void sync();

private:
    Handle handle_;
    Mode mode_;
};

// Waits until no other process holds the same folder, and holds it while it lives. Creates no file.
class FolderLock {
public:
    explicit FolderLock(const std::filesystem::path& folder);

private:
    Handle handle_;
};

}  // namespace claimgate::os
