#include "os/paths.hpp"

#include "os/windows/win32.hpp"

namespace claimgate::os {
namespace {

namespace fs = std::filesystem;

// Empty if there is no such file, or its file system cannot tell.
std::wstring final_name(const fs::path& path) {
    const Handle file = adopt(::CreateFileW(path.c_str(), 0, share_all, nullptr, OPEN_EXISTING,
                                            FILE_FLAG_BACKUP_SEMANTICS, nullptr));
    if (!file) {
        return {};
    }
    std::wstring name = text_from(
        [&](wchar_t* text, DWORD size) { return ::GetFinalPathNameByHandleW(raw(file), text, size, 0); });
    constexpr std::wstring_view verbatim = LR"(\\?\)";
    constexpr std::wstring_view verbatim_share = LR"(\\?\UNC\)";
    if (name.starts_with(verbatim_share)) {
        name.replace(0, verbatim_share.size(), LR"(\\)");
    } else if (name.starts_with(verbatim)) {
        name.erase(0, verbatim.size());
    }
    return name;
}

}  // namespace

fs::path full_path(const fs::path& path) {
    fs::path full = text_from(
        [&](wchar_t* text, DWORD size) { return ::GetFullPathNameW(path.c_str(), size, text, nullptr); });
    if (full.empty()) {
        throw_last_error("cannot resolve a path");
    }
    return full;
}

fs::path real_path(const fs::path& path) {
    const fs::path full = full_path(path);
    if (std::wstring name = final_name(full); !name.empty()) {
        return name;
    }
    // The top of a share, \\server, has no parent to ask about.
    const fs::path parent = full.parent_path();
    const bool at_top = !full.has_relative_path() || (!parent.has_relative_path() && !parent.has_root_name());
    return at_top ? full : real_path(parent) / full.filename();
}

// Windows refuses while anyone has the target open, as a virus scanner or another run does for a moment.
void rename_over(const fs::path& from, const fs::path& to) {
    constexpr DWORD longest_pause_ms = 1024;
    for (DWORD pause_ms = 1;
         ::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) == 0;
         pause_ms *= 2) {
        const DWORD code = ::GetLastError();
        if ((code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION) || pause_ms > longest_pause_ms) {
            throw_last_error("rename", code);
        }
        ::Sleep(pause_ms);
    }
}

bool read_start(const fs::path& file, std::span<char> bytes) {
    const Handle handle = owned(
        ::CreateFileW(file.c_str(), GENERIC_READ, share_all, nullptr, OPEN_EXISTING, 0, nullptr), "open");
    while (!bytes.empty()) {
        DWORD count = 0;
        if (::ReadFile(raw(handle), bytes.data(), portion(bytes.size()), &count, nullptr) == 0) {
            throw_last_error("read");
        }
        if (count == 0) {
            return false;
        }
        bytes = bytes.subspan(count);
    }
    return true;
}

}  // namespace claimgate::os
