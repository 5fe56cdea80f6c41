// The ONNX ops that work on each element by itself.
#include <algorithm>
#include <cmath>
#include <limits>

#include "import/onnx/lowering.hpp"

namespace claimgate::importing {
namespace {

using enum PointwiseMode;

constexpr double largest_float = std::numeric_limits<float>::max();

Uid with_constant(OnnxLowering& to, PointwiseMode mode, Uid x, const char* name, double value) {
    return to.builder.pointwise(mode, {x, to.builder.constant_like(name, value, x)});
}

template <PointwiseMode Mode>
void unary(OnnxLowering& to) {
    to.give(to.builder.pointwise(Mode, {to.read(0, "x")}));
}

template <PointwiseMode Mode>
Uid fold_inputs(OnnxLowering& to) {
    Uid result = to.read_broadcast(0, "a");
    for (std::size_t i = 1; i < to.node().inputs.size(); ++i) {
        result = to.builder.pointwise(Mode, {result, to.read_broadcast(i, "b")});
    }
    return to.node().inputs.size() > 1 ? result : to.builder.pointwise(Identity, {result});
}

// For two inputs, or any number.
template <PointwiseMode Mode>
void binary(OnnxLowering& to) {
    to.give(fold_inputs<Mode>(to));
}

// Exporters put a bias on either side. Engines expect it second, and one order makes one topology.
template <PointwiseMode Mode>
void commutative(OnnxLowering& to) {
    const auto weight = [&](std::size_t index) {
        return std::pair(to.is_computed(index), product(to.dims(index)));
    };
    const std::size_t first = weight(1) > weight(0) ? 1 : 0;
    to.give(to.builder.pointwise(Mode, {to.read_broadcast(first, "a"), to.read_broadcast(1 - first, "b")}));
}

void mean(OnnxLowering& to) {
    to.give(
        with_constant(to, Div, fold_inputs<Add>(to), "count", static_cast<double>(to.node().inputs.size())));
}

void where(OnnxLowering& to) {
    to.give(to.builder.pointwise(BinarySelect, {to.read_broadcast(1, "a"), to.read_broadcast(2, "b"),
                                                to.read_broadcast(0, "condition")}));
}

void cast(OnnxLowering& to) {
    const bool is_between_floats = is_floating(to.input(0).type()) && !to.node().outputs.empty() &&
                                   is_floating(to.model[to.node().outputs.front()].type());
    require_expressible(is_between_floats, "only casts between floating-point types are the same in a graph");
    const bool is_to_fp8 = element_size(to.model[to.node().outputs.front()].type()) == 1;
    require_expressible(!is_to_fp8 || to.node().integer("saturate", 1) != 0,
                        "graphs always saturate an 8-bit float");
    unary<Identity>(to);
}

// Before opset 11 the bounds were attributes.
void clip(OnnxLowering& to) {
    const OnnxNode& node = to.node();
    std::array bounds{node.number("min", -largest_float), node.number("max", largest_float)};
    bool are_settings = to.input(0).type() != DataType::Double && to.input(0).type() != DataType::Int64;
    for (const std::size_t i : {0, 1}) {
        if (node.has_input(i + 1)) {
            const std::vector<double> numbers = to.input(i + 1).numbers().value_or(std::vector<double>());
            bounds[i] =
                numbers.size() == 1 ? std::clamp(numbers[0], -largest_float, largest_float) : std::nan("");
        }
        are_settings = are_settings && static_cast<float>(bounds[i]) == bounds[i];
    }
    Uid x = to.read(0, "x");
    if (!node.attributes.empty() || (are_settings && bounds[0] <= bounds[1])) {
        require_expressible(bounds[0] <= bounds[1], "its bounds are crossed");
        const op::PointwiseSettings settings{
            bounds[0], bounds[1] < largest_float ? std::optional(bounds[1]) : std::nullopt};
        to.give(to.builder.pointwise(ReluFwd, {x}, settings));
        return;
    }
    x = node.has_input(1) ? to.builder.pointwise(Max, {x, to.read_broadcast(1, "min")}) : x;
    x = node.has_input(2) ? to.builder.pointwise(Min, {x, to.read_broadcast(2, "max")}) : x;
    to.give(node.has_input(1) || node.has_input(2) ? x : to.builder.pointwise(Identity, {x}));
}

void leaky_relu(OnnxLowering& to) {
    to.give(to.builder.pointwise(ReluFwd, {to.read(0, "x")},
                                 {.relu_lower_clip_slope = to.node().number("alpha", 0.01F)}));
}

void parametric_relu(OnnxLowering& to) {
    require_expressible(to.model.opset() >= 7 || product(to.dims(1)) == 1,
                        "before opset 7, its slope broadcasts in another way");
    const Uid x = to.read(0, "x");
    const Uid below = to.builder.pointwise(Mul, {x, to.read_broadcast(1, "slope")});
    to.give(to.builder.pointwise(BinarySelect, {x, below, with_constant(to, CmpGt, x, "zero", 0)}));
}

void elu(OnnxLowering& to) {
    to.give(to.builder.pointwise(EluFwd, {to.read(0, "x")}, {.elu_alpha = to.node().number("alpha", 1)}));
}

void selu(OnnxLowering& to) {
    const op::PointwiseSettings settings{.elu_alpha = to.node().number("alpha", 1.67326319217681884765625)};
    const Uid unscaled = to.builder.pointwise(EluFwd, {to.read(0, "x")}, settings);
    to.give(with_constant(to, Mul, unscaled, "gamma", to.node().number("gamma", 1.05070102214813232421875)));
}

Uid softplus_of(OnnxLowering& to, Uid x) {
    return to.builder.pointwise(SoftplusFwd, {x}, {.softplus_beta = 1});
}

void softplus(OnnxLowering& to) {
    to.give(softplus_of(to, to.read(0, "x")));
}

void mish(OnnxLowering& to) {
    const Uid x = to.read(0, "x");
    to.give(to.builder.pointwise(Mul, {x, to.builder.pointwise(TanhFwd, {softplus_of(to, x)})}));
}

void softsign(OnnxLowering& to) {
    const Uid x = to.read(0, "x");
    to.give(to.builder.pointwise(Div, {x, with_constant(to, Add, to.builder.pointwise(Abs, {x}), "one", 1)}));
}

void swish(OnnxLowering& to) {
    to.give(to.builder.pointwise(SwishFwd, {to.read(0, "x")}, {.swish_beta = to.node().number("alpha", 1)}));
}

void gelu(OnnxLowering& to) {
    const bool uses_tanh = to.node().text("approximate", "none") == "tanh";
    to.give(to.builder.pointwise(uses_tanh ? GeluApproxTanhFwd : GeluFwd, {to.read(0, "x")}));
}

template <PointwiseMode Mode>
void with_bias(OnnxLowering& to) {
    const Uid x = to.read(0, "x");
    to.give(to.builder.pointwise(
        Mode, {to.node().has_input(1) ? to.builder.pointwise(Add, {x, to.read_broadcast(1, "bias")}) : x}));
}

void quick_gelu(OnnxLowering& to) {
    to.give(
        to.builder.pointwise(SwishFwd, {to.read(0, "x")}, {.swish_beta = to.node().number("alpha", 1.702F)}));
}

Uid ramp(OnnxLowering& to, Uid x, double alpha, double beta) {
    const Uid line = with_constant(to, Add, with_constant(to, Mul, x, "alpha", alpha), "beta", beta);
    return to.builder.pointwise(ReluFwd, {line}, {0, 1});
}

void hard_sigmoid(OnnxLowering& to) {
    to.give(ramp(to, to.read(0, "x"), to.node().number("alpha", 0.2F), to.node().number("beta", 0.5)));
}

void hard_swish(OnnxLowering& to) {
    const Uid x = to.read(0, "x");
    to.give(to.builder.pointwise(Mul, {x, ramp(to, x, 1.0 / 6, 0.5)}));
}

void power(OnnxLowering& to) {
    const std::vector<double> exponents = to.setting(1, "exponent");
    const double exponent = exponents.size() == 1 ? exponents.front() : 0;
    const Uid x = to.read(0, "x");
    if (exponent == 0.5) {
        to.give(to.builder.pointwise(Sqrt, {x}));
        return;
    }
    require_expressible(exponent == 2 || exponent == 3,
                        "graphs have no power but a square, a cube or a square root");
    const Uid square = to.builder.pointwise(Mul, {x, x});
    to.give(exponent == 2 ? square : to.builder.pointwise(Mul, {square, x}));
}

}  // namespace

const OnnxRules& elementwise_rules() {
    static const OnnxRules rules{{"Abs", {unary<Abs>}},
                                 {"Add", {commutative<Add>}},
                                 {"And", {binary<LogicalAnd>, {}, true}},
                                 {"Cast", {cast, {"to", "saturate"}, true}},
                                 {"CastLike", {cast, {"saturate"}, true}},
                                 {"Ceil", {unary<Ceil>}},
                                 {"Clip", {clip, {"min", "max"}, true}},
                                 {"Div", {binary<Div>}},
                                 {"Elu", {elu, {"alpha"}}},
                                 {"Equal", {binary<CmpEq>, {}, true}},
                                 {"Erf", {unary<Erf>}},
                                 {"Exp", {unary<Exp>}},
                                 {"Floor", {unary<Floor>}},
                                 {"Gelu", {gelu, {"approximate"}}},
                                 {"Greater", {binary<CmpGt>, {}, true}},
                                 {"GreaterOrEqual", {binary<CmpGe>, {}, true}},
                                 {"HardSigmoid", {hard_sigmoid, {"alpha", "beta"}}},
                                 {"HardSwish", {hard_swish}},
                                 {"LeakyRelu", {leaky_relu, {"alpha"}}},
                                 {"Less", {binary<CmpLt>, {}, true}},
                                 {"LessOrEqual", {binary<CmpLe>, {}, true}},
                                 {"Log", {unary<Log>}},
                                 {"Max", {binary<Max>, {}, true}},
                                 {"Mean", {mean}},
                                 {"Min", {binary<Min>, {}, true}},
                                 {"Mish", {mish}},
                                 {"Mul", {commutative<Mul>}},
                                 {"Neg", {unary<Neg>}},
                                 {"Not", {unary<LogicalNot>, {}, true}},
                                 {"Or", {binary<LogicalOr>, {}, true}},
                                 {"PRelu", {parametric_relu}},
                                 {"Pow", {power}},
                                 {"Reciprocal", {unary<Reciprocal>}},
                                 {"Relu", {unary<ReluFwd>}},
                                 {"Selu", {selu, {"alpha", "gamma"}}},
                                 {"Sigmoid", {unary<SigmoidFwd>}},
                                 {"Sin", {unary<Sin>}},
                                 {"Softplus", {softplus}},
                                 {"Softsign", {softsign}},
                                 {"Sqrt", {unary<Sqrt>}},
                                 {"Sub", {binary<Sub>}},
                                 {"Sum", {binary<Add>}},
                                 {"Swish", {swish, {"alpha"}}},
                                 {"Tan", {unary<Tan>}},
                                 {"Tanh", {unary<TanhFwd>}},
                                 {"Where", {where, {}, true}},
                                 {"Xor", {binary<CmpNeq>, {}, true}},
                                 {"com.microsoft.BiasGelu", {with_bias<GeluFwd>}},
                                 {"com.microsoft.FastGelu", {with_bias<GeluApproxTanhFwd>}},
                                 {"com.microsoft.Gelu", {unary<GeluFwd>}},
                                 {"com.microsoft.QuickGelu", {quick_gelu, {"alpha"}}}};
    return rules;
}

}  // namespace claimgate::importing
