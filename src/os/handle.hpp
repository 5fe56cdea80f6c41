#pragma once

#include <cstdint>
#include <utility>

namespace claimgate::os {

// Owns one of the system's handles: a file descriptor on POSIX.
class Handle {
public:
    Handle() = default;
    explicit Handle(std::intptr_t native) : native_(native) {}
    Handle(Handle&& other) noexcept : native_(std::exchange(other.native_, none)) {}
    Handle& operator=(Handle other) noexcept {
        std::swap(native_, other.native_);
        return *this;
    }
    ~Handle();

    explicit operator bool() const { return native_ != none; }
    std::intptr_t native() const { return native_; }

private:
    static constexpr std::intptr_t none = -1;
    std::intptr_t native_ = none;
};

}  // namespace claimgate::os
