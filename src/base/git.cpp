#include "base/git.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/paths.hpp"

namespace claimgate {
namespace {

os::Command git_command(const fs::path& folder, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"git", "-C", folder.string()});
    return {std::move(arguments)};
}

std::set<fs::path> ignored_below(const fs::path& folder) {
    std::set<fs::path> paths;
    try {
        Git lister(folder, {"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"});
        const std::string listing = lister.take_all().value_or("");
        for (const std::string_view path : split(listing, '\0')) {
            if (!path.empty()) {
                paths.insert((folder / path / "").lexically_normal().parent_path());
            }
        }
    } catch (const std::system_error&) {
        return {};
    }
    return paths;
}

}  // namespace

Git::Git(const fs::path& folder, std::vector<std::string> arguments)
    : process_(git_command(folder, std::move(arguments))) {}

bool IgnoredFiles::contains(const fs::path& file) const {
    std::call_once(are_listed_, [&] {
        if (const fs::path folder = os::real_path(folder_); checkout_around(folder)) {
            paths_ = ignored_below(folder);
        }
    });
    for (fs::path path = paths_.empty() ? "" : os::real_path(file); path.has_relative_path();
         path = path.parent_path()) {
        if (paths_.contains(path)) {
            return true;
        }
    }
    return false;
}

void Git::send(std::string_view line) {
    process_.input().write(sformat("{}\n", line));
}

std::string Git::take(std::size_t size) {
    while (process_.printed.size() < size) {
        need_more();
    }
    std::string taken = process_.printed.substr(0, size);
    process_.printed.erase(0, size);
    return taken;
}

std::string Git::take_line() {
    while (process_.printed.find('\n') == std::string::npos) {
        need_more();
    }
    std::string line = take(process_.printed.find('\n') + 1);
    line.pop_back();
    return line;
}

std::optional<std::string> Git::take_all() {
    while (process_.may_print_more()) {
        process_.receive(std::chrono::seconds{1});
    }
    const auto exit = process_.wait_for(std::chrono::minutes{1});
    return exit && exit->succeeded() ? std::optional(std::move(process_.printed)) : std::nullopt;
}

std::string_view Git::complaint() const {
    return trim(process_.complaints);
}

void Git::need_more() {
    if (!process_.may_print_more()) {
        throw Error(sformat("git ended early: {}", complaint()));
    }
    process_.receive(std::chrono::seconds{1});
}

}  // namespace claimgate
