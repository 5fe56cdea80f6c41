#pragma once

#include <algorithm>

#include "import/onnx/flow.hpp"

namespace claimgate::importing {

// A group of nodes, and the one that can stand for it.
struct Match {
    OnnxNode node;
    std::vector<const OnnxNode*> parts;   // The last is the one whose result it gives.
    std::vector<const OnnxNode*> shared;  // Nodes before those, whose results others may use too.
};

inline bool is_one_of(const OnnxNode* node, std::initializer_list<std::string_view> ops) {
    return node != nullptr && std::ranges::find(ops, node->op) != ops.end();
}

// The questions that patterns ask of a body. A null node gives a null answer.
class Matcher {
public:
    Matcher(const ShapedModel& source, const OnnxBody& body) : model(source), flow(body) {}

    // The operand of a binary node that does not come from `source`.
    static const std::string& other_than(const OnnxNode& source, const OnnxNode& node) {
        return node.inputs[node.inputs[0] == source.outputs[0] ? 1 : 0];
    }

    // A binary node that makes the value for one user alone.
    const OnnxNode* feeder(const std::string& value, std::string_view op) const;
    // The binary node that alone uses a node's result.
    const OnnxNode* follower(const OnnxNode* node, std::string_view op) const;
    // The node that makes a node's first input.
    const OnnxNode* before(const OnnxNode* node, std::string_view op) const {
        return node != nullptr && node->has_input(0) ? flow.maker(node->inputs[0], op) : nullptr;
    }

    // Empty unless it is a constant whose values are known.
    std::vector<double> numbers(const std::string& name) const;
    std::optional<double> scalar(const std::string& name) const;
    // Ignores differences that the constant's type cannot hold.
    bool holds(const std::string& name, double number) const;
    // The other operand, if the node multiplies by this number.
    std::optional<std::string> multiplicand(const OnnxNode* node, double factor) const;
    // Empty if they are not known.
    Dims dims(const std::string& name) const { return model[name].dims.value_or(Dims()); }

    const ShapedModel& model;
    const DataFlow flow;
};

std::optional<Match> attention_around(const Matcher& in, const OnnxNode& softmax);
std::optional<Match> rotation_around(const Matcher& in, const OnnxNode& negation);

}  // namespace claimgate::importing
