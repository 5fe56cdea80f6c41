// The ONNX ops on quantised numbers. An operand means (x - zero_point) * scale.
#include <algorithm>
#include <cmath>

#include "import/onnx/lowering.hpp"
#include "numerics/inputs.hpp"

namespace claimgate::importing {
namespace {

// Where an operand's parts are among a node's inputs.
struct Quantised {
    std::size_t x;
    std::optional<std::size_t> scale;
    std::size_t zero_point;
    std::int64_t axis;  // Of x, along which they may vary.
};

bool has_four_bits(const OnnxValue& value) {
    return value.element == onnx::Type::Int4 || value.element == onnx::Type::UInt4;
}

Uid read_integers(OnnxLowering& to, std::size_t index, const char* name, const Shape& view) {
    return has_four_bits(to.input(index)) ? to.read_nibbles(index, name, view)
                                          : to.read_as(index, name, view);
}

// A scale or a zero point, so that it broadcasts against this view of x. `fill` is given the input itself.
Uid read_parameter(OnnxLowering& to, std::size_t index, const char* name, const Quantised& operand,
                   const Shape& view, const auto& fill) {
    const Dims& x = to.dims(operand.x);
    const std::int64_t axis = operand.axis < 0 ? operand.axis + std::ssize(x) : operand.axis;
    const std::int64_t block_size = to.node().integer("block_size", 0);
    Dims dims(view.dims.size(), 1);
    if (product(to.dims(index)) > 1) {
        require_expressible(axis >= 0 && axis < std::ssize(x), "its axis is out of range");
        const Dims strides = view.strides.empty() ? packed_strides(view.dims) : view.strides;
        for (std::size_t own = 0; own < dims.size(); ++own) {
            dims[own] = view.dims[own] == x[axis] && strides[own] == packed_strides(x)[axis] ? x[axis] : 1;
        }
    }
    if (block_size > 0) {
        require_expressible(with_rank(x, dims.size()) == view.dims &&
                                (view.strides.empty() || view.strides == packed_strides(view.dims)),
                            "its blocks are read in another shape");
        dims = with_rank(to.dims(index), dims.size());
    }
    require_expressible(product(dims) == product(to.dims(index)),
                        "its scales or zero points vary in another way");
    const Uid numbers = read_integers(to, index, name, {.dims = dims});
    fill(numbers);
    if (block_size == 0 || product(dims) == 1) {
        return numbers;
    }
    Dims block(dims.size(), 1);
    block[dims.size() - x.size() + axis] = block_size;
    return to.builder.spread_over_blocks(numbers, view.dims, block);
}

Uid read_scale(OnnxLowering& to, const Quantised& operand, const Shape& view, double about) {
    return read_parameter(to, *operand.scale, "scale", operand, view,
                          [&](Uid scale) { to.builder.draw_from(scale, about / 2, about); });
}

// Nothing if it varies.
std::optional<double> known_zero_point(OnnxLowering& to, const Quantised& operand) {
    if (!to.node().has_input(operand.zero_point)) {
        return to.input(operand.x).element == onnx::Type::UInt4 ? -8 : 0;
    }
    return to.zero_point(operand.zero_point);
}

// Nothing if it is zero.
op::Port read_zero_point(OnnxLowering& to, const Quantised& operand, const Shape& view) {
    const bool is_drawn = to.node().has_input(operand.zero_point) && !to.input(operand.zero_point).bytes;
    if (const std::optional<double> known = known_zero_point(to, operand); known && !is_drawn) {
        return *known == 0
                   ? op::Port()
                   : to.builder.constant("zero_point", *known, {DataType::Int32, Dims(view.dims.size(), 1)});
    }
    return read_parameter(to, operand.zero_point, "zero_point", operand, view, [](Uid) {});
}

// For integers as they are usually drawn.
double scale_to_about_one(OnnxLowering& to, const Quantised& operand, DataType type) {
    const double high =
        to.input(operand.x).stand_in.range.value_or(std::pair(0, numerics::fill_for(type).high)).second;
    const double mean =
        std::abs((type == DataType::UInt8 ? high / 2 : 0) - known_zero_point(to, operand).value_or(0));
    to.product_of_means *= mean / (mean + high);
    return 1 / (mean + high);
}

// With no scale it stays an exact integer. With one, it comes out at about 1.
Uid dequantised(OnnxLowering& to, const Quantised& operand, const char* name, Shape view) {
    CaseBuilder& builder = to.builder;
    view.dims = with_rank(view.dims, 1);
    Uid x = read_integers(to, operand.x, name, view);
    const DataType type = builder[x].type;
    // A fused kernel adds a bias to its sums in 32 bits, so it must leave room for them.
    if (operand.scale && !to.input(*operand.scale).stand_in.factors.empty()) {
        constexpr double largest_bias = 1000;
        builder.draw_from(x, -largest_bias, largest_bias);
    }
    if (const op::Port zero_point = read_zero_point(to, operand, view)) {
        x = builder.pointwise(PointwiseMode::Sub, {x, *zero_point});
        x = operand.scale ? x : builder.in_integers(x);
    }
    if (!operand.scale) {
        return x;
    }
    return builder.pointwise(PointwiseMode::Mul,
                             {x, read_scale(to, operand, view, scale_to_about_one(to, operand, type))});
}

// `terms` is the length of the sums behind x, by which the scale is chosen so that few results saturate.
void give_quantised(OnnxLowering& to, Uid x, const Quantised& result, double terms) {
    constexpr double steps_of_a_typical_result = 20;
    CaseBuilder& builder = to.builder;
    const Shape view{.dims = builder[x].dims};
    const double typical = std::sqrt(terms) / 2 + (terms > 1 ? terms * to.product_of_means : 0);
    Uid y = builder.pointwise(PointwiseMode::Div,
                              {x, read_scale(to, result, view, typical / steps_of_a_typical_result)});
    builder[y].type = to.input(*result.scale).type();
    if (const op::Port zero_point = read_zero_point(to, result, view)) {
        y = builder.pointwise(PointwiseMode::Add, {y, *zero_point});
    }
    to.give(y);
    builder[y].rounds_to_nearest = !is_floating(builder[y].type);
}

void dequantize(OnnxLowering& to) {
    to.give(dequantize_linear(to, {.dims = to.dims(0)}));
}

void quantize(OnnxLowering& to) {
    require_expressible(to.node().integer("saturate", 1) != 0, "graphs always saturate");
    const Uid x = to.read(0, "x");
    const Quantised result{0, 1, 2, to.node().integer("axis", 1)};
    // With the zero point at the type's low end, every negative number would saturate.
    const bool is_signed = to.node().has_input(2) && to.input(2).element == onnx::Type::Int8;
    if (known_zero_point(to, result) == (is_signed ? std::numeric_limits<std::int8_t>::min() : 0)) {
        to.builder.draw_from(x, 0, 1);
    }
    give_quantised(to, x, result, to.builder.longest_sum());
}

// The scale spreads the range of x, with zero in it, over a byte.
void quantize_dynamically(OnnxLowering& to) {
    using enum PointwiseMode;
    constexpr double steps = 255;
    CaseBuilder& builder = to.builder;
    const Uid x = to.read(0, "x");
    const Dims one(builder[x].rank(), 1);
    const Uid above = builder.pointwise(ReluFwd, {builder.reduction(op::Reduction::Mode::Max, x, one)});
    const Uid below = builder.pointwise(
        ReluFwd, {builder.pointwise(Neg, {builder.reduction(op::Reduction::Mode::Min, x, one)})});
    const Uid range = builder.pointwise(Add, {above, below});
    const Uid scale = builder.pointwise(Div, {range, builder.constant_like("steps", steps, x)});
    const Uid zero_point = builder.pointwise(Div, {below, scale});
    const Uid y = builder.pointwise(Add, {builder.pointwise(Div, {x, scale}), zero_point});
    require_expressible(to.gives(2), "its zero point is not used");
    to.give(y);
    to.give(scale, 1);
    to.give(zero_point, 2);
    builder[y].rounds_to_nearest = builder[zero_point].rounds_to_nearest = true;
}

Uid product_of(OnnxLowering& to, const Quantised& a, const Quantised& b) {
    const auto [rows, columns] = matmul_operands(to.dims(a.x), to.dims(b.x));
    const Uid first = dequantised(to, a, "a", rows);
    return to.builder.matmul(first, dequantised(to, b, "b", columns));
}

Uid convolution_of(OnnxLowering& to, const Quantised& x, const Quantised& w) {
    // ONNX Runtime takes a filter's zero points only if they are all equal.
    require_expressible(known_zero_point(to, w) || product(to.dims(w.zero_point)) == 1,
                        "its filter has several zero points");
    const Window window = convolution_window(to.node(), to.dims(x.x), to.dims(w.x), to.result_dims());
    const Uid image = dequantised(to, x, "x", {.dims = to.dims(x.x)});
    return to.builder.convolution(op::Convolution::Direction::Forward, image,
                                  dequantised(to, w, "w", {.dims = to.dims(w.x)}), window,
                                  {.dims = to.result_dims()});
}

void integer_matmul(OnnxLowering& to) {
    to.give(to.builder.in_integers(product_of(to, {0, {}, 2, -2}, {1, {}, 3, -1})));
}

void integer_convolution(OnnxLowering& to) {
    to.give(to.builder.in_integers(convolution_of(to, {0, {}, 2, 1}, {1, {}, 3, 0})));
}

void integer_matmul_to_float(OnnxLowering& to) {
    const Uid y = product_of(to, {0, 2, 4, -2}, {1, 3, 5, -1});
    to.give(to.node().has_input(6)
                ? to.builder.pointwise(PointwiseMode::Add, {y, to.read_broadcast(6, "bias")})
                : y);
}

void require_scalar(const OnnxLowering& to, std::size_t index) {
    require_expressible(product(to.dims(index)) == 1, "its scales or zero points vary in another way");
}

void linear_matmul(OnnxLowering& to) {
    require_scalar(to, 6);
    const Uid y = product_of(to, {0, 1, 2, -2}, {3, 4, 5, -1});
    give_quantised(to, y, {0, 6, 7, 0}, to.builder.longest_sum());
}

// The bias joins the exact sum, and the scales of both operands then apply to that.
void linear_convolution(OnnxLowering& to) {
    CaseBuilder& builder = to.builder;
    require_scalar(to, 1);
    require_scalar(to, 6);
    const Quantised x{0, 1, 2, 1};
    const Quantised w{3, 4, 5, 0};
    Uid y = builder.in_integers(
        convolution_of(to, {x.x, {}, x.zero_point, x.axis}, {w.x, {}, w.zero_point, w.axis}));
    const Dims channels = per_channel(to.result_dims());
    if (to.node().has_input(8)) {
        y = builder.in_integers(
            builder.pointwise(PointwiseMode::Add, {y, to.read_as(8, "bias", {.dims = channels})}));
    }
    for (const Quantised& operand : {x, w}) {
        const bool is_scalar = product(to.dims(*operand.scale)) == 1;
        const Uid scale =
            to.read_as(*operand.scale, "scale", {.dims = is_scalar ? Dims(channels.size(), 1) : channels});
        const double about = scale_to_about_one(to, operand, to.input(operand.x).type());
        builder.draw_from(scale, about / 2, about);
        y = builder.pointwise(PointwiseMode::Mul, {y, scale});
    }
    give_quantised(to, y, {0, 6, 7, 0}, builder.longest_sum());
}

// B holds each column's weights in four bits, with a scale and maybe a zero point for each block of them.
void matmul_in_four_bits(OnnxLowering& to) {
    constexpr std::int64_t in_int8 = 4;
    CaseBuilder& builder = to.builder;
    const OnnxNode& node = to.node();
    const std::int64_t rows = node.integer("K", 0);
    const std::int64_t columns = node.integer("N", 0);
    const std::int64_t block_size = node.integer("block_size", 0);
    const std::int64_t accuracy = node.integer("accuracy_level", 0);
    require_expressible(node.integer("bits", 4) == 4 && block_size > 0 && rows % block_size == 0 &&
                            !node.has_input(4) &&
                            (!node.has_input(3) || to.input(3).element == onnx::Type::UInt8) &&
                            (accuracy <= 1 || accuracy == in_int8),
                        "its form of weights or its accuracy is not imported");
    const std::size_t rank = std::max<std::size_t>(to.dims(0).size(), 2);
    const auto by_columns = [&](std::int64_t length, std::int64_t step) {
        Shape shape{.dims = with_rank({length, columns}, rank), .strides = Dims(rank - 2, step * columns)};
        shape.strides.insert(shape.strides.end(), {1, step});
        return shape;
    };
    const std::int64_t blocks = rows / block_size;
    const Dims block = with_rank({block_size, 1}, rank);
    Uid a = to.read_as(0, "a", {.dims = with_rank(to.dims(0), rank)});
    if (accuracy == in_int8) {
        const auto narrow =
            builder.add(op::BlockScaleQuantize{a, builder.result(), builder.result(), block_size});
        builder[narrow.y].type = DataType::Int8;
        builder[narrow.y].rounds_to_nearest = true;
        a = builder.add(op::BlockScaleDequantize{narrow.y, narrow.scale, builder.result(), {block_size}}).y;
    }
    Uid b = to.read_nibbles(1, "b", by_columns(rows, rows));
    if (node.has_input(3)) {
        const Uid zero_points = to.read_nibbles(3, "zero_point", by_columns(blocks, blocks + blocks % 2));
        b = builder.pointwise(PointwiseMode::Sub,
                              {b, builder.spread_over_blocks(zero_points, Dims(builder[b].dims), block)});
    }
    const Uid scales = to.read_as(2, "scale", by_columns(blocks, blocks));
    builder.draw_from(scales, 1.0 / 16, 1.0 / 8);
    b = builder.add(op::BlockScaleDequantize{b, scales, builder.result(), block}).y;
    builder[b].type = to.input(0).type();
    const Uid y = builder.matmul(a, b);
    to.give(node.has_input(5) ? builder.pointwise(PointwiseMode::Add, {y, to.read_broadcast(5, "bias")}) : y);
}

}  // namespace

Uid dequantize_linear(OnnxLowering& to, const Shape& view) {
    return dequantised(to, {0, 1, 2, to.node().integer("axis", 1)}, "x", view);
}

const OnnxRules& quantised_rules() {
    static const std::set<std::string_view> linear{"axis", "block_size", "output_dtype", "saturate"};
    static const std::set<std::string_view> sliding{"auto_pad",     "dilations", "group",
                                                    "kernel_shape", "pads",      "strides"};
    static const OnnxRules rules{{"ConvInteger", {integer_convolution, sliding, true}},
                                 {"DequantizeLinear", {dequantize, linear, true}},
                                 {"DynamicQuantizeLinear", {quantize_dynamically}},
                                 {"MatMulInteger", {integer_matmul, {}, true}},
                                 {"QLinearConv", {linear_convolution, sliding, true}},
                                 {"QLinearMatMul", {linear_matmul, {}, true}},
                                 {"QuantizeLinear", {quantize, linear}},
                                 {"com.microsoft.DequantizeLinear", {dequantize, linear, true}},
                                 {"com.microsoft.MatMulIntegerToFloat", {integer_matmul_to_float, {}, true}},
                                 {"com.microsoft.MatMulNBits",
                                  {matmul_in_four_bits, {"K", "N", "accuracy_level", "bits", "block_size"}}},
                                 {"com.microsoft.QuantizeLinear", {quantize, linear}}};
    return rules;
}

}  // namespace claimgate::importing
