#pragma once

#include <memory>

#include "catalog/discovery.hpp"

namespace claimgate {

// What a tree is compared with: another folder, or its own past in git. Safe to share between threads.
class Base {
public:
    virtual ~Base() = default;

    virtual const FileSource& files() const = 0;
    // No bundles if the tree is new.
    virtual const Discovery& found() const = 0;
    // Where the base has what is now at this path, if it can tell.
    virtual std::optional<fs::path> counterpart_of(const fs::path& on_disk) const = 0;
    // Compares the files' contents. Two missing files are the same.
    virtual bool is_same(const fs::path& own, const fs::path& on_disk) const = 0;
    // Whether this is a file that the base could not have kept, since git ignores it.
    virtual bool is_ignored(const fs::path& on_disk) const = 0;
};

std::unique_ptr<Base> folder_base(const fs::path& folder, const fs::path& tree);
// Throws an Error if the tree is in no repository, or that has no such revision.
std::unique_ptr<Base> git_base(const std::string& revision, const fs::path& tree);

}  // namespace claimgate
