#pragma once

#include <functional>

#include "import/onnx/python.hpp"
#include "import/onnx/shaped_model.hpp"
#include "numerics/settings.hpp"
#include "programs/value.hpp"

namespace claimgate::programs {

// One node as a model by itself. Its inputs are all that it reads, also in its subgraphs.
struct Site {
    onnx::Model model;
    const importing::ShapedModel* inferred;  // The same, under other names and with the dims of its results.

    // For each output. A fused op may name some that it computes only if they are read.
    std::vector<bool> is_used;

    const onnx::Node& node() const { return model.graph.nodes.front(); }
    // What inference says of one of the model's outputs.
    const importing::OnnxValue& result(std::size_t index) const {
        return (*inferred)[inferred->form.graph.outputs.at(index).name];
    }
};

struct Result {
    Data data;
    Buffer<double> errors;  // What a correct kernel usually adds to each element. Empty for none.
};

// Computes a site's outputs from its inputs, in one run. Throws an Error if it cannot.
using Step = std::function<std::vector<Result>(std::span<const Data> inputs, bool wants_errors)>;

// By our own reference, with the errors that it derives. Throws an Error if the node has no meaning there.
Step own_step(const Site& site, const numerics::Settings& settings);
// By onnx.reference, with errors that any op may have. It borrows the site.
Step foreign_step(const Site& site, importing::OnnxPython& python);

// Whether its results hold only elements of its inputs, and constants.
bool is_exact(const onnx::Node& node);

}  // namespace claimgate::programs
