// ATen's norms and softmaxes, as graphs. A norm's backward call has the forward call's arguments.
#include "graph/shape_rules.hpp"
#include "import/torch/call.hpp"

namespace claimgate::importing::torch {
namespace {

// The call's own, or else one that changes nothing.
Uid parameter(TorchLowering& builder, const TorchCall& call, const char* argument, const Dims& dims) {
    const bool is_scale = std::string_view(argument) == "weight";
    const char* name = is_scale ? "scale" : argument;
    if (call.has(argument)) {
        return builder.read_as(name, argument, {call.shape(argument).type, dims});
    }
    return builder.constant(name, is_scale ? 1 : 0,
                            {call.shape(call.has("weight") ? "weight" : "input").type, dims});
}

TorchLowering with_input_gradient(TorchLowering& builder, const TorchCall& call, Uid dx) {
    builder.output(dx, "dx", call.shape("result"));
    return builder;
}

TorchLowerings batch_norm(const TorchCall& call) {
    TorchLowering builder(call);
    const Uid x = builder.read("x", "input");
    require_expressible(builder[x].rank() >= 2, "its input has no channels");
    const Dims channels = per_channel(builder[x].dims);
    const Uid scale = parameter(builder, call, "weight", channels);
    if (call.has("grad_output")) {
        require_expressible(call["training"].boolean(),
                            "graphs have no gradient of a batchnorm that does not train");
        const Uid dy = builder.read("dy", "grad_output");
        return {with_input_gradient(builder, call, builder.batchnorm_backward(dy, x, scale, true))};
    }
    const Uid bias = parameter(builder, call, "bias", channels);
    if (call["training"].boolean()) {
        // The native ops occur in programs, where these rules serve only if no statistic is read.
        const bool has_statistics = call.name() == "batch_norm";
        const CaseBuilder::Statistics statistics{.saved = has_statistics,
                                                 .running = has_statistics && call.has("running_mean")};
        if (!has_statistics && call.has("running_mean")) {
            builder.pass_over("running_mean");
            builder.pass_over("running_var");
        }
        return {builder.giving(builder.batchnorm_training(x, scale, bias, call.number("eps"), statistics))};
    }
    const Uid mean = builder.read_as("mean", "running_mean", {call.shape("running_mean").type, channels});
    const Uid variance =
        builder.read_as("variance", "running_var", {call.shape("running_var").type, channels});
    return {builder.giving(builder.batchnorm_inference(x, mean, variance, scale, bias, call.number("eps")))};
}

TorchLowerings layer_norm(const TorchCall& call) {
    TorchLowering builder(call);
    const Uid x = builder.read("x", "input");
    const std::int64_t axes = std::ssize(call["normalized_shape"].items());
    const Dims row = split_at_last_axes(builder[x].dims, axes).columns;
    const Uid scale = parameter(builder, call, "weight", row);
    if (!call.has("grad_output")) {
        const Uid bias = parameter(builder, call, "bias", row);
        return {builder.giving(builder.layernorm(x, scale, bias, call.number("eps"), axes, false).y)};
    }
    const DataType type = builder[scale].type;
    const op::LayernormBackward norm{builder.read("dy", "grad_output"),
                                     x,
                                     scale,
                                     builder.inferred("mean"),
                                     builder.inferred("inv_variance"),
                                     builder.scalar("epsilon", call.number("eps")),
                                     builder.result(),
                                     builder.inferred("dscale", type),
                                     builder.inferred("dbias", type),
                                     axes};
    return {with_input_gradient(builder, call, builder.add(norm).dx)};
}

TorchLowerings rms_norm(const TorchCall& call) {
    const std::int64_t axes = std::ssize(call["normalized_shape"].items());
    const std::size_t rank = std::max<std::size_t>(call.shape("input").dims.size(), axes + 1);
    const auto shape = [&](const Shape& own) { return raised_to_rank(own, rank); };
    TorchLowering builder(call);
    const Uid x = builder.read_as("x", "input", shape(call.shape("input")));
    const Uid scale = parameter(builder, call, "weight", split_at_last_axes(builder[x].dims, axes).columns);
    if (!call.has("grad_output")) {
        return {builder.giving_as(builder.rms_norm(x, scale, {}, call.number("eps")), shape(call.result()))};
    }
    const op::RmsNormBackward norm{builder.input("dy", shape(call.shape("grad_output"))),
                                   x,
                                   scale,
                                   builder.inferred("inv_rms"),
                                   builder.result(),
                                   builder.inferred("dscale", builder[scale].type)};
    builder.output(builder.add(norm).dx, "dx", shape(call.shape("result")));
    return {builder};
}

TorchLowerings group_norm(const TorchCall& call) {
    const Shape input = call.shape("input");
    require_expressible(input.dims.size() >= 2, "its input has no channels");
    const bool has_channels_last = input.strides != packed_strides(input.dims) && input.strides[1] == 1;
    Shape view = in_groups(input.dims[0], input.dims[1], product(input.dims),
                           call[call.has("group") ? "group" : "num_groups"].integer(), has_channels_last);
    view.type = input.type;
    TorchLowering builder(call);
    const Uid y = builder.normalized_groups(builder.read_as("x", "input", view), call.number("eps"));
    const Dims each{1, view.dims[1], view.dims[2], 1};
    const Uid scaled = builder.pointwise(PointwiseMode::Mul, {y, parameter(builder, call, "weight", each)});
    return {builder.giving_as(
        builder.pointwise(PointwiseMode::Add, {scaled, parameter(builder, call, "bias", each)}), view)};
}

// With the axis of the softmax last.
Shape by_rows(const TorchCall& call, const Shape& shape) {
    return with_axis_last(shape, TorchCall::axis(call["dim"].integer(), shape.dims.size()));
}

TorchLowerings softmax(const TorchCall& call) {
    TorchLowering builder(call);
    const Uid x = builder.read_as("x", "self", by_rows(call, call.shape("self")));
    const Uid y = call.name() == "_log_softmax"
                      ? builder.log_softmax(x, split_at_last_axes(builder[x].dims, 1).rows)
                      : builder.softmax(x);
    return {builder.giving_as(y, by_rows(call, call.result()))};
}

TorchLowerings softmax_backward(const TorchCall& call) {
    using enum PointwiseMode;
    TorchLowering builder(call);
    const Uid dy = builder.read_as("dy", "grad_output", by_rows(call, call.shape("grad_output")));
    const Uid y = builder.read_as("y", "output", by_rows(call, call.shape("output")));
    const Dims rows = split_at_last_axes(builder[y].dims, 1).rows;
    const auto total = [&](Uid terms) { return builder.reduction(op::Reduction::Mode::Add, terms, rows); };
    Uid dx = 0;
    if (call.name().starts_with("_log")) {
        const Uid probabilities = builder.pointwise(Exp, {y});
        dx = builder.pointwise(Sub, {dy, builder.pointwise(Mul, {probabilities, total(dy)})});
    } else {
        dx =
            builder.pointwise(Mul, {y, builder.pointwise(Sub, {dy, total(builder.pointwise(Mul, {dy, y}))})});
    }
    return {builder.giving_as(dx, by_rows(call, call.result()))};
}

}  // namespace
}  // namespace claimgate::importing::torch

namespace claimgate::importing {

const TorchRules& torch_norm_rules() {
    static const TorchRules rules{{"batch_norm", torch::batch_norm},
                                  {"batch_norm_backward", torch::batch_norm},
                                  {"layer_norm", torch::layer_norm},
                                  {"layer_norm_backward", torch::layer_norm},
                                  {"rms_norm", torch::rms_norm},
                                  {"rms_norm_backward", torch::rms_norm},
                                  {"group_norm", torch::group_norm},
                                  {"native_batch_norm", torch::batch_norm},
                                  {"_native_batch_norm_legit", torch::batch_norm},
                                  {"native_layer_norm", torch::layer_norm},
                                  {"native_group_norm", torch::group_norm},
                                  {"_softmax", torch::softmax},
                                  {"_safe_softmax", torch::softmax},
                                  {"_log_softmax", torch::softmax},
                                  {"_softmax_backward_data", torch::softmax_backward},
                                  {"_log_softmax_backward_data", torch::softmax_backward}};
    return rules;
}

}  // namespace claimgate::importing
