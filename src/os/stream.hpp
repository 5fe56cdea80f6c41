#pragma once

#include <chrono>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "os/handle.hpp"

namespace claimgate::os {

using Milliseconds = std::chrono::milliseconds;

// One end of a byte stream between two processes.
class Stream {
public:
    Stream() = default;
    explicit Stream(Handle handle) : handle_(std::move(handle)) {}

    // Reads what has arrived, without waiting: maybe 0 bytes. Gives nothing at the end of the stream.
    std::optional<std::size_t> read_available(std::span<char> buffer);

    // Waits for the whole buffer. False if the stream ends first.
    bool read_exactly(std::span<char> buffer);

    // False if the reader is gone, or takes nothing for `patience`.
    bool write(std::string_view bytes, Milliseconds patience = Milliseconds::max());

    void close() { handle_ = {}; }
    bool is_open() const { return static_cast<bool>(handle_); }
    const Handle& handle() const { return handle_; }

private:
    Handle handle_;
};

// Returns when one of the open streams has data or has ended, or after `limit`.
void wait_for_any(std::initializer_list<const Stream*> streams, Milliseconds limit);

// A child's private line to its parent.
struct ParentLink {
    Stream from_parent;
    Stream to_parent;
    Stream log;  // Where this process's standard output and standard error now go.
};

// Takes standard input and output out of reach of the libraries in this process, whose prints then go
// to standard error. From here on, the process and its children end as soon as the parent does.
ParentLink link_to_parent();

}  // namespace claimgate::os
