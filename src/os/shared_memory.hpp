#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "os/handle.hpp"

namespace claimgate::os {

// Zeroed, page-aligned memory that a child process can map too. It leaves nothing behind on disk.
class SharedMemory {
public:
    // Both throw std::system_error.
    explicit SharedMemory(std::size_t size);
    SharedMemory(std::string name, std::size_t size);

    SharedMemory(const SharedMemory&) = delete;
    SharedMemory& operator=(const SharedMemory&) = delete;
    ~SharedMemory();

    std::span<std::byte> bytes() const { return bytes_; }
    // What another process opens this memory by. No other region of this process ever has the same name.
    const std::string& name() const { return name_; }

private:
    Handle handle_;
    std::string name_;
    std::span<std::byte> bytes_;
};

}  // namespace claimgate::os
