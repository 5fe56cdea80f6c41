// The ONNX ops that move elements about, as far as strides or a gather can say that.
#include <algorithm>

#include "import/onnx/lowering.hpp"

namespace claimgate::importing {
namespace {

void copy_under(OnnxLowering& to, const Shape& view) {
    to.give(to.builder.pointwise(PointwiseMode::Identity, {to.read_as(0, "x", view)}));
}

void reshape(OnnxLowering& to) {
    copy_under(to, {.dims = to.result_dims()});
}

void transpose(OnnxLowering& to) {
    const Dims strides = packed_strides(to.dims(0));
    const Dims order = to.node().integers("perm");
    Shape view{.dims = to.result_dims(), .strides = {strides.rbegin(), strides.rend()}};
    require_expressible(view.dims.size() == strides.size() && order.size() <= strides.size(),
                        "its ranks differ");
    for (std::size_t axis = 0; axis < order.size(); ++axis) {
        view.strides[axis] = strides[to.axis(order[axis])];
    }
    copy_under(to, view);
}

void expand(OnnxLowering& to) {
    const Uid x = to.read_broadcast(0, "x");
    const Uid y = to.builder.result({.dims = with_rank(to.result_dims(), 1)});
    to.give(to.builder.add(op::Pointwise{.mode = PointwiseMode::Identity, .in_0 = x, .out = y}).out);
}

void gather(OnnxLowering& to) {
    const std::vector<double> known = to.input(1).numbers().value_or(std::vector<double>());
    require_expressible(std::ranges::none_of(known, [](double index) { return index < 0; }),
                        "graphs have no negative indices");
    const auto axis = static_cast<std::int64_t>(to.axis(to.node().integer("axis", 0)));
    const Uid x = to.read(0, "x");
    to.give(to.builder.gather(x, to.read(1, "indices"), axis));
}

}  // namespace

bool only_moves(const std::string& op) {
    static const std::set<std::string_view> movers{
        "Compress",        "Concat",         "ConstantOfShape", "DepthToSpace", "Expand", "Flatten",
        "Gather",          "GatherElements", "GatherND",        "Identity",     "Pad",    "Reshape",
        "ReverseSequence", "Scatter",        "ScatterElements", "ScatterND",    "Shape",  "Size",
        "Slice",           "SpaceToDepth",   "Split",           "Squeeze",      "Tile",   "Transpose",
        "Trilu",           "Unsqueeze"};
    return movers.contains(op);
}

const OnnxRules& mover_rules() {
    static const OnnxRules rules{{"Expand", {expand, {}, true}},
                                 {"Flatten", {reshape, {"axis"}, true}},
                                 {"Gather", {gather, {"axis"}, true}},
                                 {"Identity", {reshape, {}, true}},
                                 {"Reshape", {reshape, {"allowzero", "shape"}, true}},
                                 {"Squeeze", {reshape, {"axes"}, true}},
                                 {"Transpose", {transpose, {"perm"}, true}},
                                 {"Unsqueeze", {reshape, {"axes"}, true}}};
    return rules;
}

}  // namespace claimgate::importing
