#pragma once

#include <functional>
#include <span>

#include "diff/config_diff.hpp"

namespace claimgate {

// "A on x/linux, y/linux; B on x/linux", of cells that are in order.
std::string describe_cells(std::span<const Cell> cells);

// Adds what happened to one case to a list of changes.
class CaseDiff {
public:
    using Loader = std::function<Case()>;

    CaseDiff(const std::string& bundle_key, std::string_view id, std::vector<Change>& changes)
        : bundle_key_(bundle_key), id_(id), changes_(changes) {}

    // Gives the claims that both have.
    std::vector<Cell> compare_claims(const std::vector<Cell>& before, const std::vector<Cell>& now);
    // Compares everything else that bears on the verdict of those claims.
    void compare_cases(const Base& base, std::span<const ConfigPair> configs, const std::vector<Cell>& kept,
                       const Loader& load_before, const Loader& load_now);

private:
    void note(ChangeKind kind, std::string detail, std::uint64_t count = 1);
    std::optional<Case> load(const Loader& loader, ChangeKind if_it_fails);
    void compare_entries(ConfigEntry::Kind kind, const ConfigPair& config, const std::vector<Cell>& kept,
                         const Case& was, const Case& is);

    const std::string& bundle_key_;
    std::string_view id_;
    std::vector<Change>& changes_;
};

}  // namespace claimgate
