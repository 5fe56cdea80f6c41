// ATen's matmuls, convolutions, poolings, reductions, lookups and attention, as graphs.
#include <algorithm>

#include "import/torch/call.hpp"

namespace claimgate::importing::torch {
namespace {

using Graphs = std::vector<Candidate>;
using Direction = op::Convolution::Direction;
using Pooling = op::Resample::Mode;
using Reducing = op::Reduction::Mode;

// PyTorch may round a sum to its result's type before the bias joins it.
Uid with_addend(CaseBuilder& builder, Uid sum, const Shape& addend, DataType type) {
    builder[sum].type = type;
    return builder.pointwise(PointwiseMode::Add, {sum, builder.input("bias", addend)});
}

auto matmul(const char* left, const char* right) {
    return [=](const TorchCall& call) -> Graphs {
        CaseBuilder builder;
        const Shape c = call.result();
        const Uid a = builder.input("a", call.shape(left));
        Uid sum = builder.matmul(a, builder.input("b", call.shape(right)));
        if (call.has("beta")) {
            express_if(call.is_number("alpha") && call.number("alpha") == 1 && call.number("beta") == 1,
                       "its alpha or beta is not 1");
            sum = with_addend(builder, sum, raised_to_rank(call.shape("self"), c.dims.size()), c.type);
        }
        return {call.ending_in(builder, sum)};
    };
}

std::size_t spatial_axes(const Shape& image) {
    express_if(image.dims.size() >= 3, "its image has no batch");
    return image.dims.size() - 2;
}

// A transposed convolution is the data gradient of one from its result to its input.
Window window_of(const TorchCall& call, const Shape& x, const Shape& y) {
    const Dims filter = call.shape("weight").dims;
    const std::size_t axes = spatial_axes(x);
    express_if(filter.size() == x.dims.size() && y.dims.size() == x.dims.size(), "its image has no batch");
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
    CaseBuilder builder;
    const Uid x = builder.input("x", input);
    Uid y = builder.convolution(
        is_transposed ? Direction::Data : Direction::Forward, x, builder.input("w", call.shape("weight")),
        is_transposed ? window_of(call, result, input) : window_of(call, input, result), result);
    if (call.has("bias")) {
        y = with_addend(builder, y, along_axis(call.shape("bias"), 1, result.dims.size()), result.type);
    }
    return {call.ending_in(builder, y)};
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
    if (CaseBuilder builder; is_wanted(0)) {
        const Uid gradient = builder.input("dy", dy);
        const Uid w = builder.input("w", call.shape("weight"));
        const Direction direction = is_transposed ? Direction::Forward : Direction::Data;
        graphs.push_back(
            call.ending_in(builder, builder.convolution(direction, gradient, w, window, call.result(0))));
    }
    if (CaseBuilder builder; is_wanted(1)) {
        const Uid x = builder.input("x", image);
        const Uid dw =
            builder.convolution(Direction::Weights, x, builder.input("dy", slid), window, call.result(1));
        graphs.push_back(call.ending_in(builder, dw, 1));
    }
    if (CaseBuilder builder; is_wanted(2)) {
        const Shape dbias = along_axis(call.result(2), 1, dy.dims.size());
        builder.output(builder.reduction(Reducing::Add, builder.input("dy", dy), dbias.dims), "dbias", dbias);
        graphs.push_back(builder.candidate());
    }
    return graphs;
}

// An adaptive pooling has windows of one size only if they divide the image.
Window pooling_window(const TorchCall& call, const Shape& x, const Shape& y, std::size_t axes) {
    express_if(spatial_axes(x) == axes && spatial_axes(y) == axes, "its image has no batch");
    Window window{.dilation = Dims(axes, 1), .pre_padding = Dims(axes, 0), .post_padding = Dims(axes, 0)};
    if (!call.has("kernel_size")) {
        for (std::size_t axis = 2; axis < axes + 2; ++axis) {
            express_if(x.dims[axis] % y.dims[axis] == 0, "its windows differ in size");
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
            express_if(window.pre_padding == window.post_padding,
                       "its last window counts only some of its padding");
            mode = Pooling::AvgIncludePadding;
        }
        express_if(!call.has("divisor_override"), "it has a divisor of its own");
        CaseBuilder builder;
        return {call.ending_in(
            builder, is_backward
                         ? builder.pooling_backward(mode, builder.input("dy", y), window, call.result())
                         : builder.pooling(mode, builder.input("x", x), window, y))};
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
    CaseBuilder builder;
    builder.output(builder.reduction(mode, builder.input("x", x), kept), "result",
                   {call.result().type, kept});
    return {builder.candidate()};
}

auto reduction(Reducing mode) {
    return [=](const TorchCall& call) { return reduced(call, mode); };
}

// With an axis, max and min also give indices.
auto extreme(Reducing mode) {
    return [=](const TorchCall& call) {
        express_if(!call.has("dim") && !call.has("other"), no_equivalent);
        return reduced(call, mode);
    };
}

Graphs vector_norm(const TorchCall& call) {
    const double order = call.number("ord");
    express_if(order == 1 || order == 2 || order == std::numeric_limits<double>::infinity(),
               "its order is not 1, 2 or infinity");
    return reduced(call, order == 1 ? Reducing::Norm1 : (order == 2 ? Reducing::Norm2 : Reducing::Amax));
}

auto lookup(const char* table, const char* indices) {
    return [=](const TorchCall& call) -> Graphs {
        CaseBuilder builder;
        const Uid x = builder.input("x", call.shape(table));
        const std::size_t axis =
            call.has("dim") ? TorchCall::axis(call["dim"].integer(), builder[x].rank()) : 0;
        const Uid y =
            builder.gather(x, builder.input("indices", call.shape(indices)), static_cast<std::int64_t>(axis));
        express_if(builder[y].dims == call.result().dims, only_moves_data);
        return {call.ending_in(builder, y)};
    };
}

// Both directions have the forward call's arguments.
Graphs attention(const TorchCall& call) {
    constexpr std::size_t rank = 4;
    express_if(call.shape("query").dims.size() <= rank, "its tensors have more than four axes");
    const auto shape = [&](const char* argument) { return raised_to_rank(call.shape(argument), rank); };
    const DataType type = call.shape("query").type;
    CaseBuilder builder;
    op::Sdpa sdpa{builder.input("q", shape("query")), builder.input("k", shape("key")),
                  builder.input("v", shape("value"))};
    if (call.has("attn_mask")) {
        // PyTorch itself turns a boolean mask into one that is added.
        const Shape mask = shape("attn_mask");
        sdpa.attn_mask =
            builder.input("mask", mask.type == DataType::Boolean ? Shape{type, mask.dims} : mask);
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
    } else {
        sdpa.o = builder.result();
        builder.output(builder.add(sdpa).o, "o", raised_to_rank(call.result(), rank));
    }
    Candidate candidate = builder.candidate();
    if (call.number("dropout_p") != 0) {
        candidate.remark =
            "attention's dropout is left out, and PyTorch may choose another kernel without it";
    } else if (call.shape("query").dims.size() < rank) {
        candidate.remark =
            "attention on three axes is given a fourth, and PyTorch may choose another kernel for that";
    }
    return {candidate};
}

}  // namespace
}  // namespace claimgate::importing::torch

namespace claimgate::importing {

const TorchRules& torch_layer_rules() {
    using enum op::Reduction::Mode;
    static const TorchRules rules{{"mm", torch::matmul("self", "mat2")},
                                  {"bmm", torch::matmul("self", "mat2")},
                                  {"addmm", torch::matmul("mat1", "mat2")},
                                  {"baddbmm", torch::matmul("batch1", "batch2")},
                                  {"convolution", torch::convolution},
                                  {"convolution_backward", torch::convolution_backward},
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
