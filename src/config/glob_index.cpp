#include "config/glob_index.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace claimgate {

void GlobIndex::add(const std::string& glob, std::size_t id) {
    std::string text;
    Anchor anchor = Anchor::Start;
    for (std::size_t first = 0; first < glob.size();) {
        const std::size_t end = std::min(glob.find_first_of("*?", first), glob.size());
        if (end - first > text.size()) {
            text = glob.substr(first, end - first);
            anchor = end == glob.size() ? Anchor::End : Anchor::None;
            anchor = first == 0 ? Anchor::Start : anchor;
        }
        first = end + 1;
    }
    by_anchor_and_length_[{anchor, text.size()}].emplace(text, std::pair(glob, id));
}

std::vector<std::size_t> GlobIndex::ids_matching(std::string_view name) const {
    std::vector<std::size_t> ids;
    for (const auto& [key, globs] : by_anchor_and_length_) {
        const auto [anchor, length] = key;
        if (length > name.size()) {
            continue;
        }
        const std::size_t last = anchor == Anchor::Start ? 0 : name.size() - length;
        for (std::size_t first = anchor == Anchor::End ? last : 0; first <= last; ++first) {
            for (auto [each, end] = globs.equal_range(name.substr(first, length)); each != end; ++each) {
                if (const auto& [glob, id] = each->second; glob_matches(glob, name)) {
                    ids.push_back(id);
                }
            }
        }
    }
    std::ranges::sort(ids);
    ids.erase(std::ranges::unique(ids).begin(), ids.end());
    return ids;
}

}  // namespace claimgate
