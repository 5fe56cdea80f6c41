#pragma once

#include <vector>

#include "diff/base.hpp"
#include "diff/change.hpp"

namespace claimgate {

struct DiffOptions {
    fs::path tree;
    std::string base_name;  // Stands for the base's folder in messages.
    // Compared besides the tree's own.
    std::optional<fs::path> config;
    std::optional<fs::path> base_config;  // On disk. Without it, the base's own copy of `config`.
};

struct ContractDiff {
    std::uint64_t base_bundles = 0;
    std::uint64_t bundles = 0;
    std::vector<Change> changes;         // By kind, then by key.
    std::vector<std::string> reasons;    // For the weakenings that were accepted.
    std::vector<std::string> of_models;  // What changed in each.

    bool is_weaker() const { return !changes.empty() && weakens(changes.front().kind); }
    // No weakening is left that was not accepted.
    bool passes() const;
};

// Compares cells and expanded graphs, so grouping, spacing and key order make no difference.
ContractDiff diff_contracts(const Base& base, const Discovery& tree, const DiffOptions& options);

enum class DiffFormat { Text, Markdown };
std::string render(const ContractDiff& diff, const std::string& base_name, DiffFormat format);

}  // namespace claimgate
