#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/file_source.hpp"
#include "base/spelling.hpp"

// Which cases belong to which model or program. `sync` keeps one file for each, in the tree.
namespace claimgate {

struct ModelCase {
    enum class Kind { Node, Fusion, Whole };

    Kind kind = Kind::Node;
    std::string op;
    std::string inputs;              // Such as "1x32x384, 1x32x384".
    std::string weights;             // The same.
    std::vector<std::string> nodes;  // By the model's own names. A fusion goes by its last node.

    // "MatMul of 1x32x384, 384x384, at /layer.0/query and 23 more".
    std::string describe() const;
    bool operator==(const ModelCase&) const = default;
};
inline constexpr auto model_case_kinds = spell<ModelCase::Kind>("kind", "node", "fusion", "whole");

struct ModelIndex {
    std::vector<std::string> sizes;                       // Such as "batch=1 seq=128".
    std::map<std::string, ModelCase, std::less<>> cases;  // By key.
    std::map<std::string, std::uint64_t> left_out;        // The ops that have no case, with their counts.

    // Its file's content, with one line for each case.
    std::string text() const;
    bool operator==(const ModelIndex&) const = default;
};

using Models = std::map<std::string, ModelIndex, std::less<>>;

fs::path model_index_file(const fs::path& tree, std::string_view name);
// A model whose file does not load is left empty, and noted in `faults`.
Models read_models(const fs::path& tree, const FileSource& files, std::vector<Error>& faults);

// A line for each model that has the case. Empty if none has.
std::string uses_of(const Models& models, std::string_view key);

}  // namespace claimgate
