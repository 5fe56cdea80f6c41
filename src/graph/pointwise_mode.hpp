#pragma once

#include "base/spelling.hpp"

namespace claimgate {

// Grouped by the number of inputs. In a backward mode they are the gradient, then the forward input.
enum class PointwiseMode {
    Abs,
    Ceil,
    EluFwd,
    Erf,
    Exp,
    Floor,
    GeluApproxTanhFwd,
    GeluFwd,
    GenIndex,
    Identity,
    Log,
    LogicalNot,
    Neg,
    Reciprocal,
    ReluFwd,
    Rsqrt,
    SigmoidFwd,
    Sin,
    SoftplusFwd,
    Sqrt,
    SwishFwd,
    Tan,
    TanhFwd,

    Add,
    AddSquare,
    CmpEq,
    CmpGe,
    CmpGt,
    CmpLe,
    CmpLt,
    CmpNeq,
    Div,
    EluBwd,
    GeluApproxTanhBwd,
    GeluBwd,
    LogicalAnd,
    LogicalOr,
    Max,
    Min,
    Mul,
    ReluBwd,
    SigmoidBwd,
    SoftplusBwd,
    Sub,
    SwishBwd,
    TanhBwd,

    BinarySelect,
};

inline constexpr auto pointwise_modes = spell<PointwiseMode>(
    "pointwise operation", "abs", "ceil", "elu_fwd", "erf", "exp", "floor", "gelu_approx_tanh_fwd",
    "gelu_fwd", "gen_index", "identity", "log", "logical_not", "neg", "reciprocal", "relu_fwd", "rsqrt",
    "sigmoid_fwd", "sin", "softplus_fwd", "sqrt", "swish_fwd", "tan", "tanh_fwd", "add", "add_square",
    "cmp_eq", "cmp_ge", "cmp_gt", "cmp_le", "cmp_lt", "cmp_neq", "div", "elu_bwd", "gelu_approx_tanh_bwd",
    "gelu_bwd", "logical_and", "logical_or", "max_op", "min_op", "mul", "relu_bwd", "sigmoid_bwd",
    "softplus_bwd", "sub", "swish_bwd", "tanh_bwd", "binary_select");
static_assert(pointwise_modes[PointwiseMode::Add] == "add" &&
              pointwise_modes[PointwiseMode::BinarySelect] == "binary_select");

constexpr int input_count(PointwiseMode mode) {
    return 1 + static_cast<int>(mode >= PointwiseMode::Add) +
           static_cast<int>(mode >= PointwiseMode::BinarySelect);
}

}  // namespace claimgate
