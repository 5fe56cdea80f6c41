#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog/level.hpp"
#include "catalog/selection.hpp"
#include "config/sizes.hpp"
#include "import/findings.hpp"

// Turns models, logs and graphs into cases of a tree. docs/import.md says what becomes what.
namespace claimgate::importing {

struct ReadOptions {
    Sizes sizes;  // A model is read once for each combination.
    bool skip_malformed_lines = false;
    std::optional<std::string> python;  // The interpreter that has the onnx package.
    // What a whole model runs on. Otherwise its weights are its own, and its inputs are seeded.
    bool seeds_weights = false;
    fs::path inputs;
    std::function<void(double share, const std::string& file)> on_progress;  // Within one model.
};

struct Input {
    std::string description;  // Such as "net.onnx: an ONNX model".
    std::string name;         // Of the folders that its cases go to.
    Findings findings;
    std::string plugin;  // The one that runs such work.
};

// Each path is a file, a folder to search, or "-" for standard input. Throws an Error for one that is
// malformed or of no known kind.
std::vector<Input> read_inputs(const std::vector<fs::path>& paths, const ReadOptions& options);

struct Destination {
    fs::path tree;
    Tier tier = Tier::Quick;
    std::optional<Level> level;  // Otherwise the highest at which each graph can be checked.
    bool only_checks = false;    // Whether to work out what would be added, and write nothing.
    std::string generator = "claimgate import";
    // The keys of cases to delete with their claims, if no input has them, and they are as this generator
    // made them.
    std::set<std::string> prunable;
};

struct Imported {
    std::map<std::string, std::uint64_t> new_cases;  // By the key of their sweep.
    std::map<std::string, std::uint64_t> lowered;    // New cases that are not `full`, by level and reason.
    std::uint64_t sampled = 0;                       // New cases that are too large to compare whole.
    std::uint64_t already_there = 0;                 // Distinct graphs that the tree held.
    std::uint64_t unclaimed = 0;                     // Those of them on which no engine has a claim.
    std::vector<std::string> warnings;
    // The level of each candidate's case in the tree. One that a check finds missing has none.
    std::map<const Candidate*, Level> levels;
    std::map<const Candidate*, std::string> keys;  // Of that case, even if it is missing.
    struct Pruned {
        std::string key;
        std::string test_name;
        std::uint64_t claims = 0;
    };
    std::vector<Pruned> pruned;

    std::uint64_t new_case_count() const;
};

// Adds each graph that the tree lacks, and changes nothing that it has but what is prunable. If this throws,
// the tree is as it was.
Imported add_to_tree(const std::vector<Input>& inputs, const Destination& destination);

}  // namespace claimgate::importing
