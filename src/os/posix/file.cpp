#include "os/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "os/posix/descriptor.hpp"

namespace claimgate::os {
namespace {

// Some file systems have no locks; the work then goes on without one.
void set_lock(const Handle& handle, int operation) {
    uninterrupted([&] { return ::flock(fd(handle), operation); });
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path, Mode mode) : mode_(mode) {
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (mode == Mode::Append ? O_APPEND : O_TRUNC);
    handle_ = owned(::open(path.c_str(), flags, 0666), "open");
}

void OutputFile::write(std::string_view bytes) {
    if (mode_ == Mode::Append) {
        set_lock(handle_, LOCK_EX);
    }
    int failure = 0;
    while (!bytes.empty() && failure == 0) {
        const ssize_t count = uninterrupted([&] { return ::write(fd(handle_), bytes.data(), bytes.size()); });
        if (count < 0) {
            failure = errno;
        } else {
            bytes.remove_prefix(count);
        }
    }
    if (mode_ == Mode::Append) {
        set_lock(handle_, LOCK_UN);
    }
    if (failure != 0) {
        throw_errno("write", failure);
    }
}

void OutputFile::sync() {
    if (::fsync(fd(handle_)) != 0 && errno != EINVAL) {
        throw_errno("fsync");
    }
}

FolderLock::FolderLock(const std::filesystem::path& folder)
    : handle_(owned(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                    "cannot lock " + folder.string())) {
    set_lock(handle_, LOCK_EX);
}

}  // namespace claimgate::os
