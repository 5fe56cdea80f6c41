#pragma once

#include <functional>

#include "import/python_helper.hpp"
#include "numerics/settings.hpp"
#include "programs/value.hpp"
#include "tensor/fills.hpp"

namespace claimgate::programs {

struct Result {
    Data data;
    Buffer<double> errors;  // What a correct kernel usually adds to each element. Empty for none.
};

// Computes a node's results from its operands, in one run. Throws an Error if it cannot.
using Step = std::function<std::vector<Result>(std::span<const Data> operands, bool wants_errors)>;

// What a node computes, in our own ops. Each tensor holds its value's elements in row-major order.
struct Meaning {
    struct Output {
        std::optional<Uid> uid;  // Nothing for a result that no node reads.
        Dims dims;
    };
    Graph graph;
    std::map<Uid, std::size_t> operands;  // Their places among the node's.
    std::vector<Output> results;
    Fills fills;  // Of the graph's other inputs.
};

// By our own reference, with the errors that it derives. Throws an Error if it lacks something for the graph.
Step own_step(Meaning meaning, bool is_exact, const numerics::Settings& settings);
// By the reference of a Python package, "onnx" or "torch", with errors that any op may have.
Step foreign_step(importing::PythonHelper& python, std::string_view package, std::string node, bool is_exact);

}  // namespace claimgate::programs
