// The ONNX ops that fold many elements into each result.
#include <algorithm>
#include <cmath>

#include "base/checked.hpp"
#include "import/onnx/lowering.hpp"

namespace claimgate::importing {
namespace {

using Reduce = op::Reduction::Mode;
using Pool = op::Resample::Mode;

Dims spatial(const Dims& dims) {
    if (dims.size() < 3) {
        throw Error(sformat("{} has no spatial axis", describe(dims)));
    }
    return {dims.begin() + 2, dims.end()};
}

// The window as its attributes spell it, before `auto_pad` has its say.
Window window_of(const OnnxNode& node, const Dims& x, const Dims& size, const Dims& y) {
    const std::size_t axes = spatial(x).size();
    const Dims pads = node.integers("pads", Dims(2 * axes, 0));
    Window window{size, node.integers("strides", Dims(axes, 1)), node.integers("dilations", Dims(axes, 1))};
    if (size.size() != axes || window.stride.size() != axes || window.dilation.size() != axes ||
        pads.size() != 2 * axes || y.size() != axes + 2) {
        throw Error(sformat("its window does not have {}", counted(axes, "axis", "axes")));
    }
    window.pre_padding.assign(pads.begin(), pads.begin() + std::ssize(size));
    window.post_padding.assign(pads.begin() + std::ssize(size), pads.end());
    return window;
}

// Splits the padding that these positions take between both ends of an axis.
void pad_evenly(Window& window, std::size_t axis, std::int64_t extent, std::int64_t positions,
                bool extra_after) {
    const std::int64_t total = std::max<std::int64_t>(0, window.span(axis, positions) - extent);
    window.pre_padding[axis] = extra_after ? total / 2 : total - total / 2;
    window.post_padding[axis] = total - window.pre_padding[axis];
}

Window padded_window(const OnnxNode& node, const Dims& x, const Dims& size, const Dims& y) {
    Window window = window_of(node, x, size, y);
    if (const std::string padding = node.text("auto_pad", ""); padding.starts_with("SAME")) {
        for (std::size_t axis = 0; axis < size.size(); ++axis) {
            pad_evenly(window, axis, x[axis + 2], y[axis + 2], padding == "SAME_UPPER");
        }
    }
    return window;
}

Uid plus_bias(OnnxLowering& to, Uid result) {
    if (!to.node().has_input(2)) {
        return result;
    }
    const Uid bias = to.read_as(2, "bias", {.dims = per_channel(to.builder[result].dims)});
    return to.builder.pointwise(PointwiseMode::Add, {result, bias});
}

// A graph has no setting for groups: the shapes imply them.
void require_groups(const OnnxNode& node, const Dims& image, const Dims& filter) {
    if (checked_multiply(filter[1], node.integer("group", 1)) != image[1]) {
        throw Error(sformat("the filter {} does not fit the image {}", describe(filter), describe(image)));
    }
}

Uid convolved(OnnxLowering& to, const Shape& x, const Shape& w, const Dims& y) {
    const Window window = convolution_window(to.node(), x.dims, w.dims, y);
    const Uid image = to.read_as(0, "x", x);
    return plus_bias(to, to.builder.convolution(op::Convolution::Direction::Forward, image,
                                                to.read_as(1, "w", w), window, {.dims = y}));
}

void convolution(OnnxLowering& to) {
    to.give(convolved(to, {.dims = to.dims(0)}, {.dims = to.dims(1)}, to.result_dims()));
}

// Dims that are stored with their channels last, with those on axis 1.
Shape channels_first(Dims stored) {
    spatial(stored);
    std::rotate(stored.begin() + 1, stored.end() - 1, stored.end());
    return {.dims = stored, .strides = channels_last_strides(stored)};
}

void channels_last_convolution(OnnxLowering& to) {
    const Shape y = channels_first(to.result_dims());
    to.give(convolved(to, channels_first(to.dims(0)), channels_first(to.dims(1)), y.dims), 0, y.strides);
}

Uid activated(OnnxLowering& to, Uid x) {
    using enum PointwiseMode;
    static const std::map<std::string, PointwiseMode> plain{
        {"Relu", ReluFwd}, {"Sigmoid", SigmoidFwd}, {"Tanh", TanhFwd}};
    const std::string name = to.node().text("activation", "");
    require_expressible(plain.contains(name), sformat("its activation {} is not imported", name));
    return to.builder.pointwise(plain.at(name), {x});
}

void fused_convolution(OnnxLowering& to) {
    const Uid y = convolved(to, {.dims = to.dims(0)}, {.dims = to.dims(1)}, to.result_dims());
    to.give(activated(to, to.node().has_input(3)
                              ? to.builder.pointwise(PointwiseMode::Add, {y, to.read(3, "addend")})
                              : y));
}

// It is the gradient of the convolution that takes its result to its input.
void transposed_convolution(OnnxLowering& to) {
    const OnnxNode& node = to.node();
    Window window = window_of(node, to.dims(0), spatial(to.dims(1)), to.result_dims());
    require_groups(node, to.result_dims(), to.dims(1));
    const std::string padding = node.text("auto_pad", "");
    Dims extra = node.integers("output_padding");
    extra.resize(window.size.size());
    for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
        const std::int64_t extent = to.result_dims()[axis + 2];
        const std::int64_t positions = to.dims(0)[axis + 2];
        if (padding.starts_with("SAME") || node.attributes.contains("output_shape")) {
            pad_evenly(window, axis, extent - extra[axis], positions, padding == "SAME_UPPER");
        }
        fit_padding(window, axis, extent, positions);
    }
    const Uid dy = to.read(0, "dy");
    to.give(plus_bias(to, to.builder.convolution(op::Convolution::Direction::Data, dy, to.read(1, "w"),
                                                 window, {.dims = to.result_dims()})));
}

Uid multiply(OnnxLowering& to, const Shape& a, const Shape& b) {
    const Uid first = to.read_as(0, "a", a);
    return to.builder.matmul(first, to.read_as(1, "b", b));
}

Uid times_attribute(OnnxLowering& to, Uid x, const char* name) {
    const double factor = to.node().number(name, 1);
    return factor == 1
               ? x
               : to.builder.pointwise(PointwiseMode::Mul, {x, to.builder.constant_like(name, factor, x)});
}

// ONNX Runtime's fused one has the attributes too.
void matmul(OnnxLowering& to) {
    const OnnxNode& node = to.node();
    require_expressible(node.integer("transBatchA", 0) == 0 && node.integer("transBatchB", 0) == 0,
                        "it transposes its batches");
    const auto [a, b] = matmul_operands(to.dims(0), to.dims(1));
    const auto operand = [&](const Shape& shape, std::size_t index, const char* flag) {
        return node.integer(flag, 0) != 0 && to.dims(index).size() > 1 ? transposed(shape) : shape;
    };
    to.give(times_attribute(to, multiply(to, operand(a, 0, "transA"), operand(b, 1, "transB")), "alpha"));
}

void gemm(OnnxLowering& to) {
    const OnnxNode& node = to.node();
    const auto operand = [&](std::size_t index, const char* flag) {
        const Shape shape{.dims = to.dims(index)};
        if (shape.dims.size() != 2) {
            throw Error(sformat("{} is not a matrix", describe(shape.dims)));
        }
        return node.integer(flag, 0) != 0 ? transposed(shape) : shape;
    };
    Uid y = times_attribute(to, multiply(to, operand(0, "transA"), operand(1, "transB")), "alpha");
    if (node.has_input(2)) {
        y = to.builder.pointwise(PointwiseMode::Add,
                                 {y, times_attribute(to, to.read_broadcast(2, "bias"), "beta")});
    }
    to.give(node.attributes.contains("activation") ? activated(to, y) : y);
}

void pool(OnnxLowering& to, Pool mode) {
    Window window =
        padded_window(to.node(), to.dims(0), to.node().integers("kernel_shape"), to.result_dims());
    const Dims stated = window.post_padding;
    for (std::size_t axis = 0; axis < stated.size(); ++axis) {
        fit_padding(window, axis, to.dims(0)[axis + 2],
                    to.result_dims()[axis + 2]);  // As ceil_mode may need.
    }
    require_expressible(mode != Pool::AvgIncludePadding || window.post_padding == stated,
                        "with ceil_mode, it counts only a part of its padding");
    to.give(to.builder.pooling(mode, to.read(0, "x"), window, {.dims = to.result_dims()}));
}

void max_pool(OnnxLowering& to) {
    pool(to, Pool::MaxPool);
}

void average_pool(OnnxLowering& to) {
    pool(to,
         to.node().integer("count_include_pad", 0) != 0 ? Pool::AvgIncludePadding : Pool::AvgExcludePadding);
}

template <Pool Mode>
void global_pool(OnnxLowering& to) {
    const Dims size = spatial(to.dims(0));
    const Dims ones(size.size(), 1);
    const Dims zeros(size.size(), 0);
    to.give(to.builder.pooling(Mode, to.read(0, "x"), {size, ones, ones, zeros, zeros},
                               {.dims = to.result_dims()}));
}

// The dims of input 0, with 1 from an axis on.
Dims reduced_from(const OnnxLowering& to, std::size_t axis) {
    Dims dims = to.dims(0);
    dims.resize(axis);
    dims.resize(to.dims(0).size(), 1);
    return dims;
}

// The dims of the result as if it kept its axes, which leaves its bytes as they are.
Dims reduced(const OnnxLowering& to) {
    const OnnxNode& node = to.node();
    const Dims axes = node.has_input(1) ? to_integers(to.setting(1, "axes")) : node.integers("axes");
    if (axes.empty() && node.integer("noop_with_empty_axes", 0) == 0) {
        return with_rank(reduced_from(to, 0), 1);
    }
    Dims dims = to.dims(0);
    for (const std::int64_t axis : axes) {
        dims[to.axis(axis)] = 1;
    }
    return with_rank(dims, 1);
}

template <Reduce Mode>
void reduce(OnnxLowering& to) {
    to.give(to.builder.reduction(Mode, to.read(0, "x"), reduced(to)));
}

void reduce_sum_square(OnnxLowering& to) {
    const Uid x = to.read(0, "x");
    to.give(to.builder.reduction(Reduce::Add, to.builder.pointwise(PointwiseMode::Mul, {x, x}), reduced(to)));
}

void reduce_log_sum(OnnxLowering& to) {
    const Uid x = to.read(0, "x");
    to.builder.draw_from(x, 0.25, 4);
    to.give(to.builder.pointwise(PointwiseMode::Log, {to.builder.reduction(Reduce::Add, x, reduced(to))}));
}

void reduce_log_sum_exp(OnnxLowering& to) {
    using enum PointwiseMode;
    const Uid x = to.read(0, "x");
    // Without the shift, the sum would overflow where its logarithm does not.
    const Uid shift = to.builder.reduction(Reduce::Max, x, reduced(to));
    const Uid powers = to.builder.pointwise(Exp, {to.builder.pointwise(Sub, {x, shift})});
    const Uid total = to.builder.reduction(Reduce::Add, powers, reduced(to));
    to.give(to.builder.pointwise(Add, {to.builder.pointwise(Log, {total}), shift}));
}

// Before opset 13 it ran over all axes from its own on.
std::pair<Dims, std::size_t> dims_and_axis_of_softmax(const OnnxLowering& to) {
    const bool is_old = to.model.opset() < 13;
    const std::size_t axis = to.axis(to.node().integer("axis", is_old ? 1 : -1));
    Dims dims = to.dims(0);
    if (is_old) {
        dims[axis] = product(std::span(dims).subspan(axis));
        dims.resize(axis + 1);
    }
    return {dims, axis};
}

void softmax(OnnxLowering& to) {
    const auto [dims, axis] = dims_and_axis_of_softmax(to);
    const Shape rows = with_axis_last({.dims = dims}, axis);
    to.give(to.builder.softmax(to.read_as(0, "x", rows)), 0, rows.strides);
}

void log_softmax(OnnxLowering& to) {
    auto [dims, axis] = dims_and_axis_of_softmax(to);
    const Uid x = to.read_as(0, "x", {.dims = dims});
    dims[axis] = 1;
    to.give(to.builder.log_softmax(x, dims));
}

}  // namespace

Window convolution_window(const OnnxNode& node, const Dims& x, const Dims& w, const Dims& y) {
    Window window = padded_window(node, x, spatial(w), y);
    require_groups(node, x, w);
    return window;
}

// A vector is a row on the left, and a column on the right.
std::pair<Shape, Shape> matmul_operands(const Dims& a, const Dims& b) {
    Dims column = b;
    column.resize(std::max<std::size_t>(b.size(), 2), 1);
    const std::size_t rank = std::max(a.size(), column.size());
    return {Shape{.dims = with_rank(a, rank)}, Shape{.dims = with_rank(column, rank)}};
}

const OnnxRules& layer_rules() {
    static const std::set<std::string_view> reducing{"axes", "keepdims", "noop_with_empty_axes"};
    static const OnnxRules rules{
        {"AveragePool",
         {average_pool,
          {"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads", "strides"}}},
        {"Conv", {convolution, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}}},
        {"ConvTranspose",
         {transposed_convolution,
          {"auto_pad", "dilations", "group", "kernel_shape", "output_padding", "output_shape", "pads",
           "strides"}}},
        {"Gemm", {gemm, {"alpha", "beta", "broadcast", "transA", "transB"}}},
        {"GlobalAveragePool", {global_pool<Pool::AvgExcludePadding>}},
        {"GlobalMaxPool", {global_pool<Pool::MaxPool>}},
        {"LogSoftmax", {log_softmax, {"axis"}}},
        {"MatMul", {matmul}},
        {"MaxPool",
         {max_pool,
          {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order", "strides"},
          true}},
        {"ReduceL1", {reduce<Reduce::Norm1>, reducing}},
        {"ReduceL2", {reduce<Reduce::Norm2>, reducing}},
        {"ReduceLogSum", {reduce_log_sum, reducing}},
        {"ReduceLogSumExp", {reduce_log_sum_exp, reducing}},
        {"ReduceMax", {reduce<Reduce::Max>, reducing, true}},
        {"ReduceMean", {reduce<Reduce::Avg>, reducing}},
        {"ReduceMin", {reduce<Reduce::Min>, reducing, true}},
        {"ReduceProd", {reduce<Reduce::Mul>, reducing}},
        {"ReduceSum", {reduce<Reduce::Add>, reducing}},
        {"ReduceSumSquare", {reduce_sum_square, reducing}},
        {"Softmax", {softmax, {"axis"}}},
        {"com.microsoft.FusedConv",
         {fused_convolution,
          {"activation", "auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}}},
        {"com.microsoft.FusedGemm", {gemm, {"activation", "alpha", "beta", "transA", "transB"}}},
        {"com.microsoft.FusedMatMul", {matmul, {"alpha", "transA", "transB", "transBatchA", "transBatchB"}}},
        {"com.microsoft.NhwcConv",
         {channels_last_convolution, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}}}};
    return rules;
}

}  // namespace claimgate::importing
