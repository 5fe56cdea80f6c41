#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "base/child.hpp"
#include "base/files.hpp"

namespace claimgate {

// A git command, whose output is taken as it comes.
class Git {
public:
    Git(const fs::path& folder, std::vector<std::string> arguments);

    void send(std::string_view line);
    // These two throw an Error if git ends first.
    std::string take(std::size_t size);
    std::string take_line();
    // Nothing if the command failed.
    std::optional<std::string> take_all();

    std::string_view complaint() const;

private:
    void need_more();

    Child process_;
};

// What git ignores below a folder. Git is asked once, at the first question. Safe to share between threads.
class IgnoredFiles {
public:
    explicit IgnoredFiles(fs::path folder) : folder_(std::move(folder)) {}

    // False for every file if the folder is in no checkout, or git is not installed.
    bool contains(const fs::path& file) const;

private:
    fs::path folder_;
    mutable std::once_flag are_listed_;
    mutable std::set<fs::path> paths_;  // A folder stands for all that it holds.
};

}  // namespace claimgate
