#pragma once

#include <functional>
#include <set>

#include "graph/native_torch.hpp"
#include "import/case_builder.hpp"

namespace claimgate::importing {

// One call of an ATen op. Its arguments have the names of the op's schema. What is missing is an Error.
class TorchCall {
public:
    TorchCall(const onnx::Node& call, const native::TorchValues& values)
        : node(call), values_(values), arguments_(native::torch_arguments(call), "the call") {}

    // An op that works in place has the name of the one that does not.
    std::string_view name() const { return native::torch_op_name(node); }

    bool has(std::string_view argument) const { return arguments_.root().given(argument) != nullptr; }
    bool is_tensor(std::string_view argument) const { return is_of_kind(argument, "value"); }
    // Whether the call spells the number out. One that may be data is an input of the form instead.
    bool is_number(std::string_view argument) const {
        return has(argument) && ((*this)[argument].is_number() || is_of_kind(argument, "float"));
    }
    const json::Value& operator[](std::string_view argument) const { return arguments_.root()[argument]; }
    double number(std::string_view argument) const;
    // A list with one entry stands for the same on every axis.
    Dims for_each_axis(std::string_view argument, std::size_t axes) const;
    // Counted from the first axis, of a tensor of that rank.
    static std::size_t axis(std::int64_t given, std::size_t rank);

    // The name of the form's value, for an argument that is a tensor or an input number.
    std::string value(std::string_view argument) const;
    Shape shape(std::string_view argument) const { return shape_of(value(argument)); }
    Shape result(std::size_t index = 0) const;

    const onnx::Node& node;

private:
    bool is_of_kind(std::string_view argument, std::string_view kind) const {
        return has(argument) && (*this)[argument].is_object() && (*this)[argument].given(kind) != nullptr;
    }
    Shape shape_of(const std::string& name) const;

    const native::TorchValues& values_;
    json::Document arguments_;
};

// A graph for a call, which knows the call's values among its own tensors.
class TorchLowering : public CaseBuilder {
public:
    explicit TorchLowering(const TorchCall& call) : call_(&call) {}

    Uid read(const std::string& name, std::string_view argument) {
        return read_as(name, argument, call_->shape(argument));
    }
    // The same elements, under other dims or strides.
    Uid read_as(const std::string& name, std::string_view argument, const Shape& view);
    // Says that only the shape of an argument bears on the graph's result.
    void pass_over(std::string_view argument) { unread.insert(call_->value(argument)); }

    // Each makes a tensor an output, in the place of one of the call's results, and ends the graph.
    TorchLowering giving(Uid uid, std::size_t index = 0) {
        return giving_as(uid, call_->result(index), index);
    }
    TorchLowering giving_as(Uid uid, const Shape& view, std::size_t index = 0);

    // Whether the call itself could run on the graph's tensors. The graph of a gradient may have others.
    bool is_the_call() const;

    std::map<Uid, std::string> values;  // Their names in the form.
    std::set<std::string> unread;

private:
    const TorchCall* call_;
};

// A vector as one axis of a tensor of that rank.
Shape along_axis(const Shape& vector, std::size_t axis, std::size_t rank);
// Adds leading axes of 1.
Shape raised_to_rank(Shape shape, std::size_t rank);

// By the op's name. Each throws Inexpressible for a call that no graph says exactly.
using TorchLowerings = std::vector<TorchLowering>;
using TorchRules = std::map<std::string_view, std::function<TorchLowerings(const TorchCall&)>>;
const TorchRules& torch_layer_rules();
const TorchRules& torch_norm_rules();
const TorchRules& torch_pointwise_rules();

// Applies the rule for the call's op. The results refer to the call.
TorchLowerings lower(const TorchCall& call);

// Whether the op's results hold only elements of its operands, and constants.
bool only_moves(const TorchCall& call);
// The strides of a call's result within its row-major operand, if it only puts the axes in another order.
std::optional<Dims> strides_of_transpose(const TorchCall& call, const Dims& dims);

}  // namespace claimgate::importing
