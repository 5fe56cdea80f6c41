#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "catalog/level.hpp"
#include "catalog/models.hpp"
#include "claims/claims.hpp"
#include "tensor/allowance.hpp"

namespace claimgate::matrix {

using Column = std::pair<std::string, Target>;  // An engine on a target.
using Footprint = std::vector<std::uint32_t>;   // Indexes of columns, rising.

struct RowKey {
    std::string operation;
    std::string layout;
    std::string data_type;
    std::string scenario;

    // NOLINTNEXTLINE(modernize-use-nullptr): the check misreads the defaulted comparison.
    std::strong_ordering operator<=>(const RowKey&) const = default;
};

struct Entry {
    std::string id;               // Empty for a single graph.
    std::string shapes;           // Empty unless asked for.
    std::uint32_t footprint = 0;  // The claims that are meant to hold,
    std::uint32_t failing = 0;    // and those with an expected failure.
    Level level = Level::Full;
    std::map<Allowance, std::uint32_t> allowed;  // The claims that each allowance widens.
};

// The cases that one bundle gives to one row.
struct Part {
    std::string bundle;
    std::vector<Entry> cases;

    std::string key_of(const Entry& entry) const {
        return entry.id.empty() ? bundle : bundle + '#' + entry.id;
    }
};

struct Row {
    std::string family;
    std::vector<Part> parts;
};

// A view of a tree's claims, made from its own files alone. It does not depend on where the tree is, or on
// the date.
struct Matrix {
    std::vector<Column> columns;  // In order.
    std::vector<Footprint> footprints;
    std::map<RowKey, Row> rows;
    std::vector<std::string> left_out;  // The keys of what does not load.
    std::vector<std::string> errors;    // Why, for each of those.
    Models models;
    std::set<std::string> described_archs;  // Their claims are enforced no further than `buildable`.

    bool is_described(std::size_t column) const {
        return described_archs.contains(columns[column].second.arch);
    }
};

enum class Format { Markdown, Html };

// Cases that expect rejection can never be claimed, and have no row.
// `config` stands in for the tree's own, as --config does.
Matrix read_matrix(const fs::path& tree, const std::optional<fs::path>& config, Format format);

std::string to_markdown(const Matrix& matrix);
// One page that loads nothing else.
std::string to_html(const Matrix& matrix);

}  // namespace claimgate::matrix
