#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "os/handle.hpp"

namespace claimgate::os {

inline int fd(const Handle& handle) {
    return static_cast<int>(handle.native());
}

[[noreturn]] inline void throw_errno(const std::string& action, int code = errno) {
    throw std::system_error(code, std::generic_category(), action);
}

// Repeats a system call that a signal cut short.
template <class Call>
auto uninterrupted(Call call) {
    auto result = call();
    while (result < 0 && errno == EINTR) {
        result = call();
    }
    return result;
}

inline Handle owned(int descriptor, const std::string& action) {
    if (descriptor < 0) {
        throw_errno(action);
    }
    return Handle(descriptor);
}

}  // namespace claimgate::os
