#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/files.hpp"
#include "graph/builder.hpp"
#include "import/level.hpp"

namespace claimgate::importing {

// Inexpressible costs one node or line, where any other Error stops the import. Several readers give these.
inline constexpr const char* only_moves_data = "it only moves or selects data";
inline constexpr const char* no_equivalent = "no graph op has the same meaning";

// What a whole model's case refers to, and never copies. Each is empty if its tensors are drawn.
struct UserFiles {
    fs::path weights;
    fs::path inputs;
};

// A valid graph on its way into a tree.
struct Candidate {
    std::string graph;                  // hipDNN's JSON.
    std::string metadata = "{}";        // A JSON object of what the case should say about itself.
    std::map<Uid, std::string> golden;  // The bytes of every tensor that needs a file, or of none.
    std::string origin;                 // Such as "run.log:12".
    std::string label;                  // Names its folder, if it has too many nodes to list there.
    std::string title;                  // Names it in any case.
    std::string id_stem;                // Starts its id. If empty, its shapes do.
    std::string remark;                 // For the summary.
    Depth depth;
    double arithmetic = 0;  // Multiply-adds, or else results.
    UserFiles files;
    std::string node;  // The name of its last node, or of its call. Empty for a whole model.
};

// Nodes of models, lines of logs and graph files.
struct Work {
    std::uint64_t ops = 0;
    double arithmetic = 0;

    Work& operator+=(const Work& more) {
        ops += more.ops;
        arithmetic += more.arithmetic;
        return *this;
    }
};

// An op that became some candidates, and all its repeats.
struct Expressed {
    std::size_t first_candidate = 0;
    std::size_t candidates = 0;
    Work work;
};

// What was read from one input.
struct Findings {
    using OpAndReason = std::pair<std::string, std::string>;

    std::vector<Candidate> candidates;
    std::map<OpAndReason, std::uint64_t> left_out;
    std::vector<Expressed> expressed;  // With those left out, this is all that was met.
    double arithmetic_left_out = 0;
    std::uint64_t ops_of_unknown_size = 0;  // Any one of them could be most of the arithmetic.
    std::vector<std::string> remarks;
    std::uint64_t constant_nodes = 0;
    // ONNX test cases that became one graph with golden data, and the others by reason.
    std::uint64_t whole_tests = 0;
    std::map<std::string, std::uint64_t> other_tests;

    // Counts an op that the last so many candidates stand for.
    void count(const Work& work, std::size_t last = 1) {
        expressed.push_back({candidates.size() - last, last, work});
    }
};

}  // namespace claimgate::importing
