#pragma once

#include <map>
#include <string>
#include <vector>

namespace claimgate {

// Finds the globs that match a name without trying them all, since a tree may have one for each of its cases.
class GlobIndex {
public:
    void add(const std::string& glob, std::size_t id);
    // In rising order, each once.
    std::vector<std::size_t> ids_matching(std::string_view name) const;

private:
    // A glob is filed under its longest text that has no wildcard.
    enum class Anchor { Start, End, None };
    using Globs = std::multimap<std::string, std::pair<std::string, std::size_t>, std::less<>>;
    std::map<std::pair<Anchor, std::size_t>, Globs> by_anchor_and_length_;
};

}  // namespace claimgate
