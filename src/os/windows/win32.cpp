#include "os/windows/win32.hpp"

namespace claimgate::os {

Handle::~Handle() {
    if (*this) {
        ::CloseHandle(raw(*this));
    }
}

std::wstring widen(std::string_view utf8) {
    const int size = static_cast<int>(utf8.size());
    std::wstring utf16(utf8.size(), L'\0');
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size follows.
    utf16.resize(::MultiByteToWideChar(CP_UTF8, 0, utf8.data(), size, utf16.data(), size));
    return utf16;
}

std::string narrow(std::wstring_view utf16) {
    const int size = static_cast<int>(utf16.size());
    std::string utf8(utf16.size() * 3, '\0');
    utf8.resize(
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size follows.
        ::WideCharToMultiByte(CP_UTF8, 0, utf16.data(), size, utf8.data(), size * 3, nullptr, nullptr));
    return utf8;
}

}  // namespace claimgate::os
