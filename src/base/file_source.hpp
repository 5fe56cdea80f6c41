#pragma once

#include <vector>

#include "base/files.hpp"

namespace claimgate {

// Where a tree's files are read from: the disk, or a git revision. Safe to share between threads.
class FileSource {
public:
    // What a path leads to, with links followed.
    enum class Kind { Absent, File, Folder, DeadLink };
    struct Entry {
        std::string name;
        Kind kind;
    };

    virtual ~FileSource() = default;

    virtual Kind kind_of(const fs::path& path) const = 0;
    // These throw an Error that names the path.
    virtual std::string read(const fs::path& file) const = 0;
    virtual std::vector<Entry> list(const fs::path& folder) const = 0;
    // Resolves links.
    virtual fs::path real_path(const fs::path& path) const = 0;

    // A dead link counts: it is a file that does not load, not the absence of one.
    bool has(const fs::path& path) const { return kind_of(path) != Kind::Absent; }
    // As UTF-8 with no byte-order mark, however it was saved.
    std::string text_of(const fs::path& file) const;
};

const FileSource& disk();

}  // namespace claimgate
