#pragma once

#include <algorithm>

#include "graph/ops.hpp"

// oneDNN's eltwise and binary algorithms, for its importer and its plugin.
namespace claimgate::native {

struct Algorithm {
    std::string_view name;
    int code_in_2, code_in_3;  // Its constant in each major version, or zero if that lacks it.
    // The pointwise modes that are just this, and its gradient.
    std::optional<PointwiseMode> forward, backward;
    std::optional<float> op::PointwiseSettings::* alpha = nullptr;  // The setting that its alpha is.
};

inline constexpr auto algorithms = [] {
    using enum PointwiseMode;
    using Settings = op::PointwiseSettings;
    return std::to_array<Algorithm>({
        {"eltwise_relu", 0x1f, 0x20, ReluFwd, ReluBwd, &Settings::relu_lower_clip_slope},
        {"eltwise_tanh", 0x2f, 0x21, TanhFwd, TanhBwd},
        {"eltwise_elu", 0x3f, 0x22, EluFwd, EluBwd, &Settings::elu_alpha},
        {"eltwise_square", 0x4f, 0x23},
        {"eltwise_abs", 0x5f, 0x24, Abs},
        {"eltwise_sqrt", 0x6f, 0x25, Sqrt},
        {"eltwise_linear", 0x7f, 0x26},
        {"eltwise_soft_relu", 0x9f, 0x27, SoftplusFwd, SoftplusBwd, &Settings::softplus_beta},
        {"eltwise_hardsigmoid", 0, 0x28},
        {"eltwise_logistic", 0xaf, 0x29, SigmoidFwd, SigmoidBwd},
        {"eltwise_exp", 0xbf, 0x2a, Exp},
        {"eltwise_gelu_tanh", 0xcf, 0x2b, GeluApproxTanhFwd, GeluApproxTanhBwd},
        {"eltwise_swish", 0xdf, 0x2c, SwishFwd, SwishBwd, &Settings::swish_beta},
        {"eltwise_log", 0xef, 0x2d, Log},
        {"eltwise_clip", 0xff, 0x2e},
        {"eltwise_clip_v2", 0x10, 0x2f},
        {"eltwise_pow", 0x20, 0x30},
        {"eltwise_gelu_erf", 0x30, 0x31, GeluFwd, GeluBwd},
        {"eltwise_mish", 0x60, 0x33},
        {"eltwise_hardswish", 0x70, 0x34},
        {"binary_add", 0x1fff0, 0x1fff0, Add},
        {"binary_mul", 0x1fff1, 0x1fff1, Mul},
        {"binary_max", 0x1fff2, 0x1fff2, Max},
        {"binary_min", 0x1fff3, 0x1fff3, Min},
        {"binary_div", 0x1fff4, 0x1fff4, Div},
        {"binary_sub", 0x1fff5, 0x1fff5, Sub},
        {"binary_ge", 0x1fff6, 0x1fff6, CmpGe},
        {"binary_gt", 0x1fff7, 0x1fff7, CmpGt},
        {"binary_le", 0x1fff8, 0x1fff8, CmpLe},
        {"binary_lt", 0x1fff9, 0x1fff9, CmpLt},
        {"binary_eq", 0x1fffa, 0x1fffa, CmpEq},
        {"binary_ne", 0x1fffb, 0x1fffb, CmpNeq},
    });
}();

// Null if there is none.
inline const Algorithm* find_algorithm(std::string_view name) {
    const auto found = std::ranges::find(algorithms, name, &Algorithm::name);
    return found != algorithms.end() ? &*found : nullptr;
}

}  // namespace claimgate::native
