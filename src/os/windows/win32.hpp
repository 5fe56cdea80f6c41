#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <system_error>

#include <windows.h>

#include "os/handle.hpp"

namespace claimgate::os {

inline HANDLE raw(const Handle& handle) {
    return reinterpret_cast<HANDLE>(handle.native());  // NOLINT(performance-no-int-to-ptr)
}

// Empty if the call failed, which some report as null and others as INVALID_HANDLE_VALUE.
inline Handle adopt(HANDLE handle) {
    return handle != nullptr ? Handle(reinterpret_cast<std::intptr_t>(handle)) : Handle();
}

[[noreturn]] inline void throw_last_error(const std::string& action, DWORD code = ::GetLastError()) {
    throw std::system_error(static_cast<int>(code), std::system_category(), action);
}

inline Handle owned(HANDLE handle, const char* action) {
    Handle result = adopt(handle);
    if (!result) {
        const DWORD code = ::GetLastError();
        throw_last_error(action, code);
    }
    return result;
}

inline DWORD timeout_of(std::chrono::milliseconds limit) {
    return static_cast<DWORD>(std::clamp<std::int64_t>(limit.count(), 0, INFINITE));
}

// As much of `size` as one read or write takes.
inline DWORD portion(std::size_t size) {
    return static_cast<DWORD>(std::min<std::size_t>(size, 1 << 24));
}

inline constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

std::wstring widen(std::string_view utf8);
std::string narrow(std::wstring_view utf16);

// The text from a call that takes a buffer and its size, and answers with the length, or with at least
// that size if the buffer is too small. Empty if the call fails.
template <class Call>
std::wstring text_from(Call call) {
    for (std::wstring text(MAX_PATH, L'\0');; text.resize(text.size() * 2)) {
        const DWORD length = call(text.data(), static_cast<DWORD>(text.size()));
        if (length < text.size()) {
            text.resize(length);
            return text;
        }
    }
}

}  // namespace claimgate::os
