#include "numerics/reference/ops/pointwise_formulas.hpp"

#include <numbers>

namespace claimgate::numerics {
namespace {

using enum PointwiseMode;

constexpr double gelu_cubic = 0.044715;
constexpr double root_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

double sigmoid(double x) {
    return 1 / (1 + std::exp(-x));
}

double normal_cdf(double x) {
    return std::erfc(-x / std::numbers::sqrt2) / 2;
}

double gelu_tanh(double x) {
    return std::tanh(root_two_over_pi * (x + gelu_cubic * x * x * x));
}

double gelu_tanh_inner_slope(double x) {
    return root_two_over_pi * (1 + 3 * gelu_cubic * x * x);
}

double truth(bool condition) {
    return condition ? 1 : 0;
}

double gelu_tanh_slope(double x) {
    const double t = gelu_tanh(x);
    return (1 + t + x * (1 - t * t) * gelu_tanh_inner_slope(x)) / 2;
}

double gelu_slope(double x) {
    return normal_cdf(x) + x * std::exp(-x * x / 2) * root_two_over_pi / 2;
}

double relu(double x, const op::Pointwise& op) {
    const double low = op.lower_clip();
    const double high = op.upper_clip();
    if (op.slope() == 0 && low <= high) {  // With no branch on x, which could not be predicted.
        return std::min(std::max(x, low), high);
    }
    return x <= low ? low + (op.slope() == 0 ? 0 : op.slope() * (x - low)) : std::min(x, high);
}

double relu_slope(double x, const op::Pointwise& op) {
    return x <= op.lower_clip() ? op.slope() : truth(x <= op.upper_clip());
}

double softplus(double x) {
    return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double swish_slope(double x) {
    return sigmoid(x) * (1 + x * sigmoid(-x));
}

// In backward modes, a is the gradient and b the forward input.
struct Point {
    const op::Pointwise& op;
    double a, b, c;
};

constexpr PerMode<double (*)(Point)> values{
    {{Abs}, [](Point x) { return std::abs(x.a); }},
    {{Ceil}, [](Point x) { return std::ceil(x.a); }},
    {{Erf}, [](Point x) { return std::erf(x.a); }},
    {{Exp}, [](Point x) { return std::exp(x.a); }},
    {{Floor}, [](Point x) { return std::floor(x.a); }},
    {{Log}, [](Point x) { return std::log(x.a); }},
    {{Neg}, [](Point x) { return -x.a; }},
    {{Reciprocal}, [](Point x) { return 1 / x.a; }},
    {{Rsqrt}, [](Point x) { return 1 / std::sqrt(x.a); }},
    {{Sin}, [](Point x) { return std::sin(x.a); }},
    {{Sqrt}, [](Point x) { return std::sqrt(x.a); }},
    {{Tan}, [](Point x) { return std::tan(x.a); }},
    {{GenIndex, Identity}, [](Point x) { return x.a; }},
    {{Add}, [](Point x) { return x.a + x.b; }},
    {{AddSquare}, [](Point x) { return x.a + x.b * x.b; }},
    {{Div}, [](Point x) { return x.a / x.b; }},
    {{Max}, [](Point x) { return std::max(x.a, x.b); }},
    {{Min}, [](Point x) { return std::min(x.a, x.b); }},
    {{Mul}, [](Point x) { return x.a * x.b; }},
    {{Sub}, [](Point x) { return x.a - x.b; }},
    {{BinarySelect}, [](Point x) { return x.c != 0 ? x.a : x.b; }},
    {{CmpEq}, [](Point x) { return truth(x.a == x.b); }},
    {{CmpGe}, [](Point x) { return truth(x.a >= x.b); }},
    {{CmpGt}, [](Point x) { return truth(x.a > x.b); }},
    {{CmpLe}, [](Point x) { return truth(x.a <= x.b); }},
    {{CmpLt}, [](Point x) { return truth(x.a < x.b); }},
    {{CmpNeq}, [](Point x) { return truth(x.a != x.b); }},
    {{LogicalAnd}, [](Point x) { return truth(x.a != 0 && x.b != 0); }},
    {{LogicalNot}, [](Point x) { return truth(x.a == 0); }},
    {{LogicalOr}, [](Point x) { return truth(x.a != 0 || x.b != 0); }},
    {{EluFwd}, [](Point x) { return x.a > 0 ? x.a : x.op.alpha() * std::expm1(x.a); }},
    {{EluBwd}, [](Point x) { return x.a * (x.b > 0 ? 1 : x.op.alpha() * std::exp(x.b)); }},
    {{GeluApproxTanhFwd}, [](Point x) { return x.a / 2 * (1 + gelu_tanh(x.a)); }},
    {{GeluApproxTanhBwd}, [](Point x) { return x.a * gelu_tanh_slope(x.b); }},
    {{GeluFwd}, [](Point x) { return x.a * normal_cdf(x.a); }},
    {{GeluBwd}, [](Point x) { return x.a * gelu_slope(x.b); }},
    {{ReluFwd}, [](Point x) { return relu(x.a, x.op); }},
    {{ReluBwd}, [](Point x) { return x.a * relu_slope(x.b, x.op); }},
    {{SigmoidFwd}, [](Point x) { return sigmoid(x.a); }},
    {{SigmoidBwd}, [](Point x) { return x.a * (sigmoid(x.b) * sigmoid(-x.b)); }},
    {{SoftplusFwd}, [](Point x) { return softplus(x.op.beta() * x.a) / x.op.beta(); }},
    {{SoftplusBwd}, [](Point x) { return x.a * sigmoid(x.op.beta() * x.b); }},
    {{SwishFwd}, [](Point x) { return x.a * sigmoid(x.op.beta() * x.a); }},
    {{SwishBwd}, [](Point x) { return x.a * swish_slope(x.op.beta() * x.b); }},
    {{TanhFwd}, [](Point x) { return std::tanh(x.a); }},
    {{TanhBwd}, [](Point x) { return x.a * (4 * sigmoid(2 * x.b) * sigmoid(-2 * x.b)); }}};

struct Intervals {
    const op::Pointwise& op;
    const Bounded& a;
    const Bounded& b;
};

double largest(const Bounded& x) {
    return std::abs(x.value) + x.error;
}

// How far a smooth function can stray from its chord, over an interval of this radius.
double bend(double radius) {
    return std::min(radius * radius, radius);
}

// The bend of a function of `scale * x` whose turning point lies within `reach` of zero.
double bend_near_zero(const Bounded& x, double scale, double reach) {
    return std::abs(scale) * (std::abs(x.value) - x.error) < reach ? bend(std::abs(scale) * x.error) : 0;
}

// What inherited_error()'s trials can miss: a turning point, a pole or a coincidence.
constexpr auto nothing = [](Intervals /*x*/) { return 0.0; };
constexpr PerMode<double (*)(Intervals)> between_trials{
    {{Abs, Ceil, Erf, Exp, Floor, GenIndex, Identity, Log, Neg, Reciprocal, Rsqrt, Sqrt}, nothing},
    {{Add, AddSquare, BinarySelect, Div, Max, Min, Mul, Sub}, nothing},
    {{CmpGe, CmpGt, CmpLe, CmpLt, LogicalAnd, LogicalNot, LogicalOr}, nothing},
    {{EluFwd, EluBwd, ReluFwd, SigmoidFwd, SigmoidBwd, SoftplusFwd, SoftplusBwd, TanhFwd, TanhBwd}, nothing},
    {{GeluApproxTanhFwd, GeluFwd}, [](Intervals x) { return bend_near_zero(x.a, 1, 1); }},
    {{SwishFwd}, [](Intervals x) { return bend_near_zero(x.a, x.op.beta(), 2); }},
    {{Sin}, [](Intervals x) { return bend(x.a.error); }},
    {{Tan}, [](Intervals x) { return std::abs(std::cos(x.a.value)) <= x.a.error ? infinity : 0; }},
    {{GeluApproxTanhBwd, GeluBwd, SwishBwd},
     [](Intervals x) { return largest(x.a) * bend(std::max(std::abs(x.op.beta()), 1.0F) * x.b.error); }},
    {{ReluBwd},
     [](Intervals x) {
         return 2 * x.b.error >= double{x.op.upper_clip()} - x.op.lower_clip() ? largest(x.a) : 0;
     }},
    {{CmpEq, CmpNeq},
     [](Intervals x) { return truth(std::abs(x.a.value - x.b.value) <= x.a.error + x.b.error); }}};

// How far the result moves as the operands range over their bounds. Nearly all modes are monotonic
// on either side of zero, so it is enough to try each operand's ends, and zero if it lies between.
template <class Mode>
double inherited_error(Mode mode, const op::Pointwise& op, const PointwiseOperands& in, double result) {
    if (!(in[0].error + in[1].error + in[2].error < infinity)) {
        return infinity;
    }
    const auto for_each_trial = [](const Bounded& x, const auto& try_out) {
        const int count = x.error == 0 ? 1 : 2 + static_cast<int>(std::abs(x.value) < x.error);
        for (int trial = 0; trial < count; ++trial) {
            try_out(trial == 2 ? 0 : x.value + (trial == 0 ? -x.error : x.error));
        }
    };
    double furthest = 0;
    for_each_trial(in[2], [&](double c) {
        for_each_trial(in[1], [&](double b) {
            for_each_trial(in[0], [&](double a) {
                const double moved = values[mode]({op, a, b, c});
                furthest = std::isnan(moved) ? infinity : std::max(furthest, std::abs(moved - result));
            });
        });
    });
    return furthest + between_trials[mode]({op, in[0], in[1]});
}

// The largest magnitudes of the operands, and of the result.
struct Sizes {
    const op::Pointwise& op;
    const Arithmetic& arithmetic;
    double a, b, y;
};

// What a kernel's own arithmetic may do: so many roundings of some magnitude.
struct OwnError {
    std::optional<double> roundings;       // Nothing for an approximation, which is allowed function_error().
    double (*magnitude)(Sizes) = nullptr;  // Null for one correctly rounded operation.
};

double leaky_magnitude(Sizes x) {
    const double low = std::abs(x.op.lower_clip());
    return low + std::abs(x.op.slope()) * (x.a + low);
}

// Scaling a large argument rounds it, which costs the result about this much more.
double argument_factor(Sizes x) {
    return 1 + x.a / 8;
}

// Fast logarithms aim at an absolute error, and a coarser one than other functions do: oneDNN's reaches
// 7e-6. This makes the budget 2^-16, still far below what tf32 would lose.
double logarithm_slack(Sizes x) {
    return std::clamp(0x1p-16 / x.arithmetic.function_error(), 1.0, 8.0);
}

// For a function that passes through zero with its argument. Close to there it must keep its relative
// accuracy, which a formula such as exp(x) - 1 does not.
double through_zero(Sizes x) {
    constexpr double where_formulas_change = 1.0 / 16;
    return x.arithmetic.shortcuts.may_lose_digits_near_zero ? 1 : std::min(1.0, x.a / where_formulas_change);
}

// Where the usual formula takes a function away from 1, as 1 + erf does, its error is relative to that 1.
constexpr std::nullopt_t approximated = std::nullopt;
constexpr PerMode<OwnError> own_errors{
    {{Abs, Add, BinarySelect, Ceil, Floor, GenIndex, Identity, Max, Min, Mul, Neg, ReluBwd, Sub}, OwnError{}},
    {{CmpEq, CmpGe, CmpGt, CmpLe, CmpLt, CmpNeq, LogicalAnd, LogicalNot, LogicalOr}, OwnError{}},
    {{AddSquare}, OwnError{2, [](Sizes x) { return x.a + x.b * x.b; }}},
    {{Div, Reciprocal, Rsqrt, Sqrt}, OwnError{6, [](Sizes x) { return x.y; }}},
    {{ReluFwd}, OwnError{3, leaky_magnitude}},
    {{Exp}, OwnError{approximated, [](Sizes x) { return x.y * argument_factor(x); }}},
    {{TanhFwd}, OwnError{approximated, through_zero}},
    {{Erf, SigmoidFwd}, OwnError{approximated, [](Sizes /*x*/) { return 1.0; }}},
    {{Log}, OwnError{approximated, [](Sizes x) { return logarithm_slack(x) + x.y; }}},
    {{Sin}, OwnError{approximated, [](Sizes x) { return through_zero(x) * argument_factor(x); }}},
    {{Tan},
     OwnError{approximated, [](Sizes x) { return (1 + x.y * x.y) * through_zero(x) * argument_factor(x); }}},
    {{EluFwd},
     OwnError{approximated, [](Sizes x) { return x.y + std::abs(x.op.alpha()) * through_zero(x); }}},
    {{SoftplusFwd},
     OwnError{approximated, [](Sizes x) { return x.y + logarithm_slack(x) / std::abs(x.op.beta()); }}},
    {{GeluApproxTanhFwd, GeluFwd, SwishFwd}, OwnError{approximated, [](Sizes x) { return x.a; }}},
    {{SigmoidBwd, SoftplusBwd}, OwnError{approximated, [](Sizes x) { return x.a; }}},
    {{EluBwd}, OwnError{approximated, [](Sizes x) { return x.a * std::max(std::abs(x.op.alpha()), 1.0F); }}},
    {{TanhBwd}, OwnError{approximated, [](Sizes x) { return 2 * x.a; }}},
    {{GeluBwd}, OwnError{approximated, [](Sizes x) { return x.a * (1 + x.b); }}},
    {{GeluApproxTanhBwd},
     OwnError{approximated, [](Sizes x) { return x.a * (1 + x.b * gelu_tanh_inner_slope(x.b)); }}},
    {{SwishBwd}, OwnError{approximated, [](Sizes x) { return x.a * (1 + std::abs(x.op.beta()) * x.b); }}}};

// What a formula loses if its steps are rounded to a 16-bit result's own type, in that type's roundoffs. A
// number just under 1 moves by half of one, which counts in full where the formula takes it away from 1.
constexpr PerMode<double (*)(Sizes)> stored_steps{
    {{Abs, Add, BinarySelect, Ceil, Floor, GenIndex, Identity, Max, Min, Mul, Neg, ReluBwd, ReluFwd, Sub},
     nullptr},
    {{CmpEq, CmpGe, CmpGt, CmpLe, CmpLt, CmpNeq, LogicalAnd, LogicalNot, LogicalOr}, nullptr},
    {{Div, Erf, Exp, Log, Reciprocal, Rsqrt, SigmoidFwd, Sin, Sqrt, Tan, TanhFwd}, nullptr},
    {{AddSquare}, [](Sizes x) { return x.b * x.b; }},
    {{EluFwd, SoftplusFwd, SoftplusBwd}, [](Sizes x) { return x.y; }},
    {{SwishFwd},
     [](Sizes x) { return 2 * x.y + x.a * format_of(x.arithmetic.shortcuts.result_type).smallest_normal; }},
    {{GeluApproxTanhFwd, GeluFwd},
     [](Sizes x) { return 3 * x.y + std::min(0.3 * x.a, x.y / x.arithmetic.step_roundoff()); }},
    {{SigmoidBwd}, [](Sizes x) { return x.y + x.a / 2; }},
    {{EluBwd}, [](Sizes x) { return x.y + x.a * std::abs(x.op.alpha()) / 2; }},
    {{GeluApproxTanhBwd, GeluBwd, SwishBwd, TanhBwd}, [](Sizes x) { return x.y + 2 * x.a; }}};

double roundings_of(PointwiseMode mode, const Arithmetic& arithmetic) {
    const bool is_approximated = is_function(mode) && arithmetic.shortcuts.approximates_functions;
    return (is_approximated ? approximated : own_errors[mode].roundings)
        .value_or(arithmetic.function_error() / arithmetic.roundoff());
}

// What a mode makes of NaN and infinity.
enum class Specials {
    Ieee,      // Its formula gives what IEEE 754 defines.
    KeepsNan,  // The same, but it must not drop a NaN, as `x > 0 ? x : 0` would.
    Limit,     // It keeps a NaN. At an infinity it has a limit, which kernels' formulas may not reach.
};

constexpr PerMode<Specials> specials{
    {{Abs, Add, AddSquare, BinarySelect, Ceil, Div, Floor, GenIndex, Identity, Mul, Neg, Sub},
     Specials::Ieee},
    {{Erf, Exp, Log, Reciprocal, Rsqrt, SigmoidFwd, Sin, Sqrt, Tan, TanhFwd}, Specials::Ieee},
    {{CmpEq, CmpGe, CmpGt, CmpLe, CmpLt, CmpNeq, LogicalAnd, LogicalNot, LogicalOr}, Specials::Ieee},
    {{EluFwd, Max, Min, ReluFwd, SoftplusFwd}, Specials::KeepsNan},
    {{GeluApproxTanhFwd, GeluFwd, SwishFwd}, Specials::Limit},
    {{EluBwd, GeluApproxTanhBwd, GeluBwd, ReluBwd, SigmoidBwd, SoftplusBwd, SwishBwd, TanhBwd},
     Specials::Limit}};

// For an operand or a result that is not finite. Nothing if the usual bound applies.
[[gnu::noinline]] std::optional<Bounded> beyond_finite(const op::Pointwise& op, const PointwiseOperands& in,
                                                       double value) {
    const auto any = [&](const auto& has) { return std::ranges::any_of(in, has); };
    if (any([](const Bounded& x) { return x.error == infinity; })) {
        return unknown;
    }
    const Specials rule = specials[op.mode];
    if (rule != Specials::Ieee && any([](const Bounded& x) { return std::isnan(x.value); })) {
        // A ReLU's gradient is chosen, not computed, so kernels differ on whether a NaN gets through.
        return op.mode == ReluBwd || op.mode == EluBwd ? unknown : Bounded{unknown.value, 0};
    }
    const bool has_special_operand = any([](const Bounded& x) { return !std::isfinite(x.value); });
    if (rule == Specials::Limit && has_special_operand) {
        return unknown;
    }
    if (op.mode == ReluFwd && in[0].value == infinity && !op.settings.relu_upper_clip) {
        return Bounded{infinity, 0};
    }
    if (std::isfinite(value)) {
        return std::nullopt;
    }
    // An operand that is only near a pole, or the edge of the domain, may be on the other side of it.
    const bool is_certain = has_special_operand || !any([](const Bounded& x) { return x.error > 0; });
    return is_certain ? Bounded{value, 0} : unknown;
}

// `mode` is the op's, as a variable or as a constant.
template <class Mode>
Bounded apply_mode(Mode mode, const op::Pointwise& op, const PointwiseOperands& in,
                   const Arithmetic& arithmetic) {
    const auto& [a, b, c] = in;
    const double value = values[mode]({op, a.value, b.value, c.value});
    const bool is_exact = a.error == 0 && b.error == 0 && c.error == 0;
    if (!std::isfinite(a.value + b.value + c.value) || !std::isfinite(value)) [[unlikely]] {
        if (const auto special = beyond_finite(op, in, value)) {
            return *special;
        }
    }
    Bounded result{value, is_exact ? 0 : inherited_error(mode, op, in, value)};
    const auto magnitude = own_errors[mode].magnitude;
    const bool only_clips = mode == ReluFwd && (op.slope() == 0 || a.value - a.error > op.lower_clip());
    if (magnitude == nullptr || only_clips || (mode == AddSquare && arithmetic.is_exact_integer(result))) {
        return arithmetic.rounded_once(result);
    }
    const Sizes sizes{op, arithmetic, largest(a), largest(b), largest(result)};
    result.magnitude = magnitude(sizes);
    if (arithmetic.step_roundoff() > 0 && stored_steps[mode] != nullptr && std::isfinite(sizes.a + sizes.y)) {
        result.error += arithmetic.step_roundoff() * stored_steps[mode](sizes);
    }
    if (result.magnitude == infinity && std::isfinite(a.value + b.value + c.value)) [[unlikely]] {
        return {value, infinity};  // So near the end of double that the bound itself overflows.
    }
    return arithmetic.rounded(result, roundings_of(mode, arithmetic));
}

template <PointwiseMode Known>
[[gnu::flatten]] Bounded apply_known(const op::Pointwise& op, const PointwiseOperands& in,
                                     const Arithmetic& arithmetic) {
    return apply_mode(std::integral_constant<PointwiseMode, Known>(), op, in, arithmetic);
}

}  // namespace

bool is_function(PointwiseMode mode) {
    return (!own_errors[mode].roundings && own_errors[mode].magnitude != nullptr) || mode == Div ||
           mode == Reciprocal || mode == Rsqrt || mode == Sqrt;
}

Bounded apply(const op::Pointwise& op, const PointwiseOperands& in, const Arithmetic& arithmetic) {
    return apply_mode(op.mode, op, in, arithmetic);
}

PointwiseFormula formula_of(PointwiseMode mode) {
    // The modes that usually follow a product. Looking them up for each element would take longer than that
    // does.
    constexpr std::array compiled{std::pair(Add, &apply_known<Add>), std::pair(Mul, &apply_known<Mul>),
                                  std::pair(ReluFwd, &apply_known<ReluFwd>),
                                  std::pair(Identity, &apply_known<Identity>)};
    const auto* found = std::ranges::find(compiled, mode, &std::pair<PointwiseMode, PointwiseFormula>::first);
    return found != compiled.end() ? found->second : apply;
}

double error_as_first_term(const Bounded& addend, const Bounded& sum, double roundings,
                           const Arithmetic& arithmetic) {
    const double magnitude = std::abs(addend.value);
    const bool is_exact = arithmetic.has_exact_sums() && sum.error == 0 && addend.error == 0 &&
                          magnitude <= arithmetic.integer_limit() / 2 && magnitude == std::floor(magnitude);
    return is_exact || roundings == 0 ? 0 : roundings * arithmetic.roundoff() * magnitude;
}

}  // namespace claimgate::numerics
