#pragma once

#include <mutex>
#include <unordered_map>

#include "base/file_source.hpp"
#include "base/git.hpp"

namespace claimgate {

// The files of a checkout as they would be at one revision, under the same absolute paths. Nothing is
// written. What lies outside the checkout is read from the disk.
class GitRevision : public FileSource {
public:
    // Throws an Error if the repository has no such revision.
    GitRevision(fs::path top, const std::string& revision);

    Kind kind_of(const fs::path& path) const override;
    std::string read(const fs::path& file) const override;
    std::vector<Entry> list(const fs::path& folder) const override;
    fs::path real_path(const fs::path& path) const override;

    // By hashing the file on disk, so the revision's own need not be read. True if neither is there.
    bool is_same(const fs::path& own, const fs::path& on_disk) const;
    // The path of every file, from the top of the repository.
    std::vector<std::string_view> file_paths() const;

private:
    struct Object {
        std::string_view mode;
        std::string_view id;
        std::vector<std::string_view> children;  // Their paths.
    };
    // Where a path leads.
    struct Destination {
        fs::path real;
        const Object* object = nullptr;
        bool is_outside = false;
        bool is_dead_link = false;
    };

    std::optional<std::string> within(const fs::path& path) const;
    const Object* object_at(const fs::path& path) const;
    Destination follow(const fs::path& path, int links_left) const;
    Destination follow(const fs::path& path) const;
    std::string content_of(const Object& blob) const;
    std::uint64_t size_of(const Object& blob) const;

    fs::path top_;
    std::string top_text_;  // With a `/` at its end.
    std::string listing_;
    std::unordered_map<std::string_view, Object> objects_;
    mutable std::mutex mutex_;
    mutable Git blobs_;
    mutable Git sizes_;
    mutable std::unordered_map<std::string_view, std::string> small_blobs_;  // Many sidecars are alike.
};

}  // namespace claimgate
