// The ONNX ops that normalise.
#include <algorithm>

#include "import/onnx/lowering.hpp"

namespace claimgate::importing {
namespace {

double epsilon_of(const OnnxLowering& to) {
    return to.node().number("epsilon", 1e-5F);
}

void batch_normalization(OnnxLowering& to) {
    const OnnxNode& node = to.node();
    require_expressible(
        node.integer("training_mode", 0) == 0 && node.integer("is_test", to.model.opset() < 7 ? 0 : 1) != 0,
        "in training, its running variance is the biased one");
    require_expressible(node.integer("spatial", 1) != 0, "graphs have no per-activation batchnorm");
    const Shape channels{.dims = per_channel(to.dims(0))};
    const Uid x = to.read(0, "x");
    const Uid scale = to.read_as(1, "scale", channels);
    const Uid bias = to.read_as(2, "bias", channels);
    const Uid mean = to.read_as(3, "mean", channels);
    to.give(to.builder.batchnorm_inference(x, mean, to.read_as(4, "variance", channels), scale, bias,
                                           epsilon_of(to)));
}

// The scale and the bias are for each channel, or each group.
Uid normalized_groups(OnnxLowering& to, std::int64_t groups, bool has_channels_last) {
    CaseBuilder& builder = to.builder;
    const Dims& dims = to.dims(0);
    const std::int64_t channels = has_channels_last ? dims.back() : per_channel(dims)[1];
    const Shape view = in_groups(dims[0], channels, product(dims), groups, has_channels_last);
    const Uid y = builder.normalized_groups(to.read_as(0, "x", view), epsilon_of(to));
    const Shape each{.dims = {1, groups, product(to.dims(1)) / groups, 1}};
    const Uid scaled = builder.pointwise(PointwiseMode::Mul, {y, to.read_as(1, "scale", each)});
    return builder.pointwise(PointwiseMode::Add, {scaled, to.read_as(2, "bias", each)});
}

void instance_normalization(OnnxLowering& to) {
    to.give(normalized_groups(to, per_channel(to.dims(0))[1], false));
}

void group_normalization(OnnxLowering& to) {
    to.give(normalized_groups(to, to.node().integer("num_groups", 0), false));
}

void fused_group_normalization(OnnxLowering& to) {
    const Uid y =
        normalized_groups(to, to.node().integer("groups", 0), to.node().integer("channels_last", 1) != 0);
    const Dims strides = to.builder[y].strides;
    const bool has_swish = to.node().integer("activation", 0) != 0;
    to.give(has_swish ? to.builder.pointwise(PointwiseMode::SwishFwd, {y}, {.swish_beta = 1}) : y, 0,
            strides);
}

// The shape of the scale and the bias of a normalisation from an axis on.
Shape row_of(const OnnxLowering& to, std::size_t axis) {
    Shape row{to.input(1).type(), to.dims(0)};
    std::fill_n(row.dims.begin(), axis, 1);
    for (const std::size_t index : {1, 2}) {
        require_expressible(
            !to.node().has_input(index) || with_rank(to.dims(index), row.dims.size()) == row.dims,
            "its scale or bias is broadcast");
    }
    return row;
}

void layer_normalization(OnnxLowering& to) {
    const std::size_t axis = to.axis(to.node().integer("axis", -1));
    const Shape row = row_of(to, axis);
    const Uid x = to.read(0, "x");
    const Uid scale = to.read_as(1, "scale", row);
    const Uid bias =
        to.node().has_input(2) ? to.read_as(2, "bias", row) : to.builder.constant("bias", 0, row);
    const bool gives_statistics = to.gives(1) || to.gives(2);
    require_expressible(to.gives(1) == to.gives(2), "graphs give both of its statistics, or neither");
    const auto result =
        to.builder.layernorm(x, scale, bias, epsilon_of(to), row.dims.size() - axis, gives_statistics);
    to.give(result.y);
    if (gives_statistics) {
        to.give(*result.mean, 1);
        to.give(*result.inv_variance, 2);
    }
}

// A pattern may have no scale.
void rms_normalization(OnnxLowering& to) {
    const std::size_t axis = to.axis(to.node().integer("axis", -1));
    require_expressible(axis > 0, "graphs do not normalise over the first axis");
    const Uid x = to.read(0, "x");
    const Uid scale =
        to.node().has_input(1)
            ? to.read_as(1, "scale", row_of(to, axis))
            : to.builder.constant("scale", 1, {DataType::Float, with_rank({to.dims(0).back()}, axis + 1)});
    to.give(to.builder.rms_norm(x, scale, {}, epsilon_of(to)));
}

// The input, a residual and maybe a bias are added first. That sum is the last output.
template <bool IsRms>
void skip_normalization(OnnxLowering& to) {
    constexpr std::size_t bias = IsRms ? 3 : 4;
    CaseBuilder& builder = to.builder;
    const Shape row{to.input(0).type(), with_rank({to.dims(0).at(to.axis(-1))}, to.dims(0).size())};
    const Uid x = to.read(0, "x");
    Uid sum = builder.pointwise(PointwiseMode::Add, {x, to.read_broadcast(1, "skip")});
    if (to.node().has_input(bias)) {
        sum = builder.pointwise(PointwiseMode::Add, {sum, to.read_as(bias, "addend", row)});
    }
    builder[sum].type = row.type;
    const Uid scale = to.read_as(2, "scale", row);
    const double epsilon = to.node().number("epsilon", 1e-12F);
    if constexpr (IsRms) {
        to.give(builder.rms_norm(sum, scale, {}, epsilon));
    } else {
        const Uid shift =
            to.node().has_input(3) ? to.read_as(3, "bias", row) : builder.constant("bias", 0, row);
        to.give(builder.layernorm(sum, scale, shift, epsilon, 1, false).y);
    }
    to.give(sum, 3);
}

}  // namespace

const OnnxRules& norm_rules() {
    static const OnnxRules rules{
        {"BatchNormalization",
         {batch_normalization, {"epsilon", "is_test", "momentum", "spatial", "training_mode"}}},
        {"GroupNormalization", {group_normalization, {"epsilon", "num_groups", "stash_type"}}},
        {"InstanceNormalization", {instance_normalization, {"epsilon"}}},
        {"LayerNormalization", {layer_normalization, {"axis", "epsilon", "stash_type"}}},
        {"RMSNormalization", {rms_normalization, {"axis", "epsilon", "stash_type"}}},
        {"SimplifiedLayerNormalization", {rms_normalization, {"axis", "epsilon", "stash_type"}}},
        {"com.microsoft.GroupNorm",
         {fused_group_normalization, {"activation", "channels_last", "epsilon", "groups"}}},
        {"com.microsoft.SkipLayerNormalization", {skip_normalization<false>, {"epsilon"}}},
        {"com.microsoft.SkipSimplifiedLayerNormalization", {skip_normalization<true>, {"epsilon"}}}};
    return rules;
}

}  // namespace claimgate::importing
