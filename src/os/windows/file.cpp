#include "os/file.hpp"

#include "os/windows/win32.hpp"

namespace claimgate::os {
namespace {

// Locks are mandatory here, so appenders take turns on a byte that lies past any that is read.
class AppendTurn {
public:
    explicit AppendTurn(const Handle& file) : file_(raw(file)) {
        place_.OffsetHigh = MAXLONG;
        // Some file systems have no locks; the work then goes on without one.
        ::LockFileEx(file_, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &place_);
    }
    AppendTurn(const AppendTurn&) = delete;
    AppendTurn& operator=(const AppendTurn&) = delete;
    ~AppendTurn() { ::UnlockFileEx(file_, 0, 1, 0, &place_); }

private:
    HANDLE file_;
    OVERLAPPED place_{};
};

void write_all(const Handle& file, std::string_view bytes) {
    for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
        if (::WriteFile(raw(file), bytes.data(), portion(bytes.size()), &count, nullptr) == 0) {
            throw_last_error("write");
        }
    }
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path, Mode mode) : mode_(mode) {
    const bool appends = mode == Mode::Append;
    // Locking needs the right to read, or the full right to write, with which nothing would be appended.
    const DWORD access = appends ? FILE_GENERIC_READ | FILE_APPEND_DATA : GENERIC_WRITE;
    handle_ = owned(::CreateFileW(path.c_str(), access, share_all, nullptr,
                                  appends ? OPEN_ALWAYS : CREATE_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr),
                    "open");
}

void OutputFile::write(std::string_view bytes) {
    if (mode_ == Mode::Append) {
        const AppendTurn turn(handle_);
        write_all(handle_, bytes);
    } else {
        write_all(handle_, bytes);
    }
}

void OutputFile::sync() {
    if (::GetFileType(raw(handle_)) == FILE_TYPE_DISK && ::FlushFileBuffers(raw(handle_)) == 0) {
        throw_last_error("flush");
    }
}

// A folder cannot be locked here. The lock is a file in it that only one can open, and that the system
// deletes however its holder ends.
FolderLock::FolderLock(const std::filesystem::path& folder) {
    const std::filesystem::path file = folder / ".claimgate-lock";
    // Access is also denied for the moment in which the last holder's file is being deleted.
    constexpr int most_denials = 100;
    for (int denials = 0;; ::Sleep(10)) {
        handle_ = adopt(::CreateFileW(file.c_str(), GENERIC_WRITE | DELETE, 0, nullptr, OPEN_ALWAYS,
                                      FILE_ATTRIBUTE_HIDDEN | FILE_FLAG_DELETE_ON_CLOSE, nullptr));
        if (handle_) {
            return;
        }
        const DWORD code = ::GetLastError();
        denials = code == ERROR_ACCESS_DENIED || code == ERROR_DELETE_PENDING ? denials + 1 : 0;
        if (denials > most_denials || (denials == 0 && code != ERROR_SHARING_VIOLATION)) {
            throw_last_error("cannot lock " + folder.string(), code);
        }
    }
}

}  // namespace claimgate::os
