#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "sdk/lowering.hpp"

namespace claimgate::to_onnx {

// A graph as an ONNX model, and what to connect to that model when it runs.
struct Program {
    struct Port {
        std::string name;
        Tensor tensor;
    };
    // An input that follows from the graph's settings, such as a causal mask. It may be as large as a
    // tensor, so it is made only when the model runs.
    struct Table {
        std::string name;
        Dims dims;
        std::function<float(std::int64_t index)> element;
    };

    std::string model;
    std::string summary;
    std::vector<Port> inputs, outputs;
    std::vector<Table> tables;
    // Inputs that ONNX takes as attributes. Unless they were known, the model holds stand-ins for them.
    std::vector<Uid> late_scalars;
};

// Throws an sdk::Refusal for a graph that it cannot express.
Program lower(const Graph& graph, const sdk::LateScalars& known = {});

}  // namespace claimgate::to_onnx
