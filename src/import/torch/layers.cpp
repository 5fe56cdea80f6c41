// ATen's matmuls, convolutions, poolings, reductions, lookups and attention, as graphs.
#include <algorithm>

#include "import/torch/call.hpp"

namespace claimgate::importing::torch {
namespace {

using Graphs = TorchLowerings;
using Direction = op::Convolution::Direction;
using Pooling = op::Resample::Mode;
using Reducing = op::Reduction::Mode;

// PyTorch may round a sum to its result's type before the bias joins it.
Uid with_addend(TorchLowering& builder, Uid sum, const char* argument, const Shape& addend, DataType type) {
    builder[sum].type = type;
    return builder.pointwise(PointwiseMode::Add, {sum, builder.read_as("bias", argument, addend)});
}

auto matmul(const char* left, const char* right) {
    return [=](const TorchCall& call) -> Graphs {
        TorchLowering builder(call);
        const Shape c = call.result();
        const Uid a = builder.read("a", left);
        Uid sum = builder.matmul(a, builder.read("b", right));
        if (call.has("beta")) {
            require_expressible(
                call.is_number("alpha") && call.number("alpha") == 1 && call.number("beta") == 1,
                "its alpha or beta is not 1");
            sum =
                with_addend(builder, sum, "self", raised_to_rank(call.shape("self"), c.dims.size()), c.type);
        }
        return {builder.giving(sum)};
    };
}

std::size_t spatial_axes(const Shape& image) {
    require_expressible(image.dims.size() >= 3, "its image has no batch");
    return image.dims.size() - 2;
}

// A transposed convolution is the data gradient of one from its result to its input.
Window window_of(const TorchCall& call, const Shape& x, const Shape& y) {
    const Dims filter = call.shape("weight").dims;
    const std::size_t axes = spatial_axes(x);
    require_expressible(filter.size() == x.dims.size() && y.dims.size() == x.dims.size(),
                        "its image has no batch");
    const Dims padding = call.for_each_axis("padding", axes);
    Window window{Dims(filter.begin() + 2, filter.end()), call.for_each_axis("stride", axes),
                  call.for_each_axis("dilation", axes), padding, padding};
    for (std::size_t axis = 0; axis < axes; ++axis) {
        fit_padding(window, axis, x.dims[axis + 2], y.dims[axis + 2]);
    }
    return window;
}

Graphs convolution(const TorchCall& call) {
    const bool is_transposed = call["transposed"].boolean();
    const Shape input = call.shape("input");
    const Shape result = call.result();
    TorchLowering builder(call);
    const Uid x = builder.read("x", "input");
    Uid y = builder.convolution(
        is_transposed ? Direction::Data : Direction::Forward, x, builder.read("w", "weight"),
        is_transposed ? window_of(call, result, input) : window_of(call, input, result), result);
    if (call.has("bias")) {
        y = with_addend(builder, y, "bias", along_axis(call.shape("bias"), 1, result.dims.size()),
                        result.type);
    }
    return {builder.giving(y)};
}

Graphs convolution_backward(const TorchCall& call) {
    const bool is_transposed = call["transposed"].boolean();
    const Shape dy = call.shape("grad_output");
    const Shape image = is_transposed ? dy : call.shape("input");
    const Shape slid = is_transposed ? call.shape("input") : dy;
    const Window window = window_of(call, image, slid);
    const auto is_wanted = [&](std::size_t index) {
        return index < call["output_mask"].items().size() && call["output_mask"].items()[index].boolean();
    };
    Graphs graphs;
    if (TorchLowering builder(call); is_wanted(0)) {
        builder.pass_over("input");
        const Uid gradient = builder.read("dy", "grad_output");
        const Uid w = builder.read("w", "weight");
        const Direction direction = is_transposed ? Direction::Forward : Direction::Data;
        graphs.push_back(builder.giving(builder.convolution(direction, gradient, w, window, call.result(0))));
    }
    if (TorchLowering builder(call); is_wanted(1)) {
        builder.pass_over("weight");
        const Uid x = builder.read("x", is_transposed ? "grad_output" : "input");
        const Uid gradient = builder.read("dy", is_transposed ? "input" : "grad_output");
        graphs.push_back(
            builder.giving(builder.convolution(Direction::Weights, x, gradient, window, call.result(1)), 1));
    }
    if (TorchLowering builder(call); is_wanted(2)) {
        builder.pass_over("input");
        builder.pass_over("weight");
        const Shape dbias = along_axis(call.result(2), 1, dy.dims.size());
        const Uid sum = builder.reduction(Reducing::Add, builder.read("dy", "grad_output"), dbias.dims);
        graphs.push_back(builder.giving_as(sum, dbias, 2));
    }
    return graphs;
}

// An adaptive pooling has windows of one size only if they divide the image.
Window pooling_window(const TorchCall& call, const Shape& x, const Shape& y, std::size_t axes) {
    require_expressible(spatial_axes(x) == axes && spatial_axes(y) == axes, "its image has no batch");
    Window window{.dilation = Dims(axes, 1), .pre_padding = Dims(axes, 0), .post_padding = Dims(axes, 0)};
    if (!call.has("kernel_size")) {
        for (std::size_t axis = 2; axis < axes + 2; ++axis) {
            require_expressible(x.dims[axis] % y.dims[axis] == 0, "its windows differ in size");
            window.size.push_back(x.dims[axis] / y.dims[axis]);
        }
        window.stride = window.size;
        return window;
    }
    window.size = call.for_each_axis("kernel_size", axes);
    const bool has_stride = !call["stride"].is_array() || !call["stride"].items().empty();
    window.stride = has_stride ? call.for_each_axis("stride", axes) : window.size;
    window.dilation = call.has("dilation") ? call.for_each_axis("dilation", axes) : window.dilation;
    window.pre_padding = window.post_padding = call.for_each_axis("padding", axes);
    for (std::size_t axis = 0; axis < axes; ++axis) {
        fit_padding(window, axis, x.dims[axis + 2], y.dims[axis + 2]);
    }
    return window;
}

auto pooling(std::size_t axes) {
    return [=](const TorchCall& call) -> Graphs {
        const bool is_backward = call.has("grad_output");
        const Shape x = call.shape("self");
        const Shape y = is_backward ? call.shape("grad_output") : call.result();
        const Window window = pooling_window(call, x, y, axes);
        Pooling mode = call.name().starts_with("max") ? Pooling::MaxPool : Pooling::AvgExcludePadding;
        if (call.has("count_include_pad") && call["count_include_pad"].boolean()) {
            require_expressible(window.pre_padding == window.post_padding,
                                "its last window counts only some of its padding");
            mode = Pooling::AvgIncludePadding;
        }
        require_expressible(!call.has("divisor_override"), "it has a divisor of its own");
        TorchLowering builder(call);
        if (!is_backward) {
            return {builder.giving(builder.pooling(mode, builder.read("x", "self"), window, y))};
        }
        builder.pass_over("self");
        return {builder.giving(
            builder.pooling_backward(mode, builder.read("dy", "grad_output"), window, call.result()))};
    };
}

Graphs reduced(const TorchCall& call, Reducing mode) {
    const Shape x = call.shape("self");
    Dims axes;
    if (call.has("dim")) {
        axes = call["dim"].is_array() ? call["dim"].integers() : Dims{call["dim"].integer()};
    }
    Dims kept = axes.empty() ? Dims(x.dims.size(), 1) : x.dims;
    for (const std::int64_t axis : axes) {
        kept[TorchCall::axis(axis, kept.size())] = 1;
    }
    TorchLowering builder(call);
    return {builder.giving_as(builder.reduction(mode, builder.read("x", "self"), kept),
                              {call.result().type, kept})};
}

auto reduction(Reducing mode) {
    return [=](const TorchCall& call) { return reduced(call, mode); };
}

// With an axis, max and min also give indices.
auto extreme(Reducing mode) {
    return [=](const TorchCall& call) {
        require_expressible(!call.has("dim") && !call.has("other"), no_equivalent);
        return reduced(call, mode);
    };
}

Graphs vector_norm(const TorchCall& call) {
    const double order = call.number("ord");
    require_expressible(order == 1 || order == 2 || order == std::numeric_limits<double>::infinity(),
                        "its order is not 1, 2 or infinity");
    return reduced(call, order == 1 ? Reducing::Norm1 : (order == 2 ? Reducing::Norm2 : Reducing::Amax));
}

auto lookup(const char* table, const char* indices) {
    return [=](const TorchCall& call) -> Graphs {
        TorchLowering builder(call);
        const Uid x = builder.read("x", table);
        const std::size_t axis =
            call.has("dim") ? TorchCall::axis(call["dim"].integer(), builder[x].rank()) : 0;
        const Uid y = builder.gather(x, builder.read("indices", indices), static_cast<std::int64_t>(axis));
        require_expressible(builder[y].dims == call.result().dims, only_moves_data);
        return {builder.giving(y)};
    };
}

// Both directions have the forward call's arguments.
Graphs attention(const TorchCall& call) {
    constexpr std::size_t rank = 4;
    require_expressible(call.shape("query").dims.size() <= rank, "its tensors have more than four axes");
    require_expressible(call.number("dropout_p") == 0, "it draws random numbers");
    const auto shape = [&](const char* argument) { return raised_to_rank(call.shape(argument), rank); };
    const DataType type = call.shape("query").type;
    TorchLowering builder(call);
    const auto read = [&](const char* name, const char* argument) {
        return builder.read_as(name, argument, shape(argument));
    };
    op::Sdpa sdpa{read("q", "query"), read("k", "key"), read("v", "value")};
    if (call.has("attn_mask")) {
        // PyTorch itself turns a boolean mask into one that is added.
        const Shape mask = shape("attn_mask");
        sdpa.attn_mask = mask.type == DataType::Boolean ? builder.input("mask", {type, mask.dims})
                                                        : read("mask", "attn_mask");
    }
    sdpa.scale_value =
        call.has("scale") ? std::optional(static_cast<float>(call.number("scale"))) : std::nullopt;
    sdpa.right_bound = call["is_causal"].boolean() ? std::optional<std::int64_t>(0) : std::nullopt;
    if (call.has("grad_output")) {
        sdpa.o = builder.input("o", shape("result"));
        sdpa.stats = builder.inferred("stats");
        sdpa.backward = {builder.input("do", shape("grad_output")), builder.inferred("dq", type),
                         builder.inferred("dk", type), builder.inferred("dv", type)};
        builder.add(sdpa);
        return {builder};
    }
    sdpa.o = builder.result();
    return {builder.giving_as(builder.add(sdpa).o, raised_to_rank(call.result(), rank))};
}

}  // namespace
}  // namespace claimgate::importing::torch

namespace claimgate::importing {

const TorchRules& torch_layer_rules() {
    using enum op::Reduction::Mode;
    static const TorchRules rules{{"mm", torch::matmul("self", "mat2")},
                                  {"bmm", torch::matmul("self", "mat2")},
                                  {"matmul", torch::matmul("self", "other")},
                                  {"addmm", torch::matmul("mat1", "mat2")},
                                  {"baddbmm", torch::matmul("batch1", "batch2")},
                                  {"convolution", torch::convolution},
                                  {"convolution_backward", torch::convolution_backward},
                                  {"max_pool2d", torch::pooling(2)},
                                  {"max_pool2d_with_indices", torch::pooling(2)},
                                  {"max_pool2d_with_indices_backward", torch::pooling(2)},
                                  {"max_pool3d_with_indices", torch::pooling(3)},
                                  {"max_pool3d_with_indices_backward", torch::pooling(3)},
                                  {"avg_pool2d", torch::pooling(2)},
                                  {"avg_pool2d_backward", torch::pooling(2)},
                                  {"avg_pool3d", torch::pooling(3)},
                                  {"avg_pool3d_backward", torch::pooling(3)},
                                  {"_adaptive_avg_pool2d", torch::pooling(2)},
                                  {"_adaptive_avg_pool2d_backward", torch::pooling(2)},
                                  {"sum", torch::reduction(Add)},
                                  {"mean", torch::reduction(Avg)},
                                  {"prod", torch::reduction(Mul)},
                                  {"amax", torch::reduction(Max)},
                                  {"amin", torch::reduction(Min)},
                                  {"max", torch::extreme(Max)},
                                  {"min", torch::extreme(Min)},
                                  {"linalg_vector_norm", torch::vector_norm},
                                  {"embedding", torch::lookup("weight", "indices")},
                                  {"index_select", torch::lookup("self", "index")},
                                  {"scaled_dot_product_attention", torch::attention},
                                  {"scaled_dot_product_attention_backward", torch::attention}};
    return rules;
}

}  // namespace claimgate::importing
