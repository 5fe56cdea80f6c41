#pragma once

#include <set>

#include "import/onnx/native.hpp"

namespace claimgate::importing {

// What one node of a model computes, in our own ops.
struct OnnxMeaning {
    Graph graph;
    std::map<std::string, Uid> tensors;  // Each holds that value's elements in row-major order.
    Fills fills;                         // Of the graph's other inputs.
};

// Makes one graph of some nodes of a model. What they read from elsewhere becomes its inputs. Everything
// throws Inexpressible, or another Error if a node's shapes do not agree.
class OnnxLowering {
public:
    OnnxLowering(const ShapedModel& source, bool with_golden_data)
        : model(source), with_golden_data_(with_golden_data) {}

    // Add the nodes in the order in which they run.
    void add(const OnnxNode& next);
    // A DequantizeLinear that only later nodes read. Each sees the integers under the dims that it needs.
    void defer(const OnnxNode& dequantize) { deferred_[dequantize.outputs.at(0)] = &dequantize; }
    // `excerpt` is the model's own nodes that those stand for.
    Candidate finish(const OnnxExcerpt& excerpt);

    // Lowers a node and all of its outputs, without making a case.
    OnnxMeaning meaning_of(const OnnxNode& only);

    // The rest is for the rules, and is about the node being added.

    const OnnxNode& node() const { return *node_; }
    const OnnxValue& input(std::size_t index) const;
    const Dims& dims(std::size_t index) const { return *input(index).dims; }
    const Dims& result_dims() const;
    // An axis of input 0, counted from the start.
    std::size_t axis(std::int64_t signed_axis) const;
    // Whether a node of this graph makes an input.
    bool is_computed(std::size_t index) const {
        return node_->has_input(index) && made_.contains(node_->inputs[index]);
    }
    // The numbers of an input that serves as a setting.
    std::vector<double> setting(std::size_t index, std::string_view what) const;

    Uid read(std::size_t index, const std::string& name) {
        return read_as(index, name, {.dims = dims(index)});
    }
    // Adds leading axes of 1, up to the rank of the result.
    Uid read_broadcast(std::size_t index, const std::string& name);
    // The same elements under other dims or strides, which only an input of the graph can be.
    Uid read_as(std::size_t index, const std::string& name, Shape view);
    // As int4, whether or not the model's four bits have a sign. Those that have none are lowered by 8.
    Uid read_nibbles(std::size_t index, const std::string& name, Shape view);
    // The number that a zero point holds throughout, in the model or as its stand-in. Nothing if it varies.
    std::optional<double> zero_point(std::size_t index);
    // Has the native form give an input this value, which the meaning takes for granted.
    void fix(std::size_t index, double value);
    // `strides` say where its elements lie in the row-major output, if its axes are in another order.
    void give(Uid uid, std::size_t index = 0, const Dims& strides = {});
    bool gives(std::size_t index) const {
        return index < node_->outputs.size() && !node_->outputs[index].empty();
    }

    const ShapedModel& model;
    CaseBuilder builder;
    // The product of the means that dequantised operands have, as inputs are drawn.
    double product_of_means = 1;

private:
    Uid bind(std::size_t index, const std::string& name, const Shape& view);

    const OnnxValue& expected(const std::string& output) const;

    bool with_golden_data_;
    bool has_non_finite_input_ = false;
    const OnnxNode* node_ = nullptr;
    std::map<std::string, Uid> made_;
    std::map<std::string, double> zero_points_;  // The stand-ins so far.
    OnnxBinding inputs_;
    std::map<std::string, const OnnxNode*> deferred_;
};

struct OnnxRule {
    void (*lower)(OnnxLowering&);
    std::set<std::string_view> attributes;  // All that it understands.
    bool takes_integers = false;
};

using OnnxRules = std::map<std::string_view, OnnxRule>;

// Each table maps an ONNX op to its rule.
const OnnxRules& elementwise_rules();
const OnnxRules& layer_rules();
const OnnxRules& norm_rules();
const OnnxRules& attention_rules();
const OnnxRules& quantised_rules();
const OnnxRules& mover_rules();

// What several rules share.
Uid dequantize_linear(OnnxLowering& to, const Shape& view);
// For a node whose image and filter have these dims, with their channels on axis 1.
Window convolution_window(const OnnxNode& node, const Dims& x, const Dims& w, const Dims& y);
// The operands of a MatMul, with one rank.
std::pair<Shape, Shape> matmul_operands(const Dims& a, const Dims& b);
// Whether the op's results are only some of its inputs' elements, or made from its shapes.
bool only_moves(const std::string& op);

}  // namespace claimgate::importing
