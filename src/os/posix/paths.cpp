#include "os/paths.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "os/posix/descriptor.hpp"

namespace claimgate::os {

namespace fs = std::filesystem;

fs::path full_path(const fs::path& path) {
    return fs::absolute(path).lexically_normal();
}

fs::path real_path(const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path));
}

void rename_over(const fs::path& from, const fs::path& to) {
    fs::rename(from, to);
}

bool read_start(const fs::path& file, std::span<char> bytes) {
    const Handle handle = owned(::open(file.c_str(), O_RDONLY | O_CLOEXEC), "open");
    while (!bytes.empty()) {
        const ssize_t count = uninterrupted([&] { return ::read(fd(handle), bytes.data(), bytes.size()); });
        if (count < 0) {
            throw_errno("read");
        }
        if (count == 0) {
            return false;
        }
        bytes = bytes.subspan(count);
    }
    return true;
}

}  // namespace claimgate::os
