#pragma once

#include "programs/step.hpp"

namespace claimgate::programs {

// Evaluates the nodes of one model, each in every run.
class NodeEvaluator {
public:
    NodeEvaluator(const onnx::Model& model, importing::OnnxPython& python) : model_(model), python_(python) {}

    // `operands` are as values_read_by() lists them. Gives a value for each output that has a name. Throws an
    // Error if the exact run fails.
    std::vector<Value> evaluate(const onnx::Node& node, std::vector<Value> operands,
                                std::vector<bool> is_used, const numerics::Settings& settings,
                                std::uint64_t seed);

    // Whether onnx.reference has computed any real number so far.
    bool has_used_onnx_reference = false;

private:
    Site site_of(const onnx::Node& node, std::span<const Value> operands);

    const onnx::Model& model_;
    importing::OnnxPython& python_;
    std::map<std::string, importing::ShapedModel> inferred_;  // By the bytes of what was asked.
};

}  // namespace claimgate::programs
