#pragma once

#include "programs/context.hpp"

namespace claimgate::programs {

// Evaluates the nodes of one model, each in every run.
class NodeEvaluator {
public:
    NodeEvaluator(NodeContexts contexts, bool is_one_node)
        : contexts_(std::move(contexts)), is_one_node_(is_one_node) {}

    // `operands` are as values_read_by() lists them. Gives a value for each output that has a name. Throws an
    // Error if the exact run fails.
    std::vector<Value> evaluate(const onnx::Node& node, std::vector<Value> operands,
                                const std::vector<bool>& is_used, const numerics::Settings& settings,
                                std::uint64_t seed);

    // Whether onnx.reference or PyTorch has computed any real number so far.
    bool has_used_foreign_reference = false;

private:
    NodeContexts contexts_;
    bool is_one_node_;
};

}  // namespace claimgate::programs
