#include <bit>
#include <numbers>

#include "bugs.hpp"

namespace claimgate::bench {
namespace {

using enum PointwiseMode;
using Function = std::function<double(double a, double b)>;

std::vector<Graph> alone(PointwiseMode mode, const op::PointwiseSettings& settings = {},
                         DataType type = DataType::Float) {
    std::vector<Graph> graphs;
    for (const std::int64_t length : {6, 1000}) {
        Graph& graph = graphs.emplace_back(plain::pointwise(type, mode, {length}));
        std::get<op::Pointwise>(graph.nodes.front().op).settings = settings;
    }
    return graphs;
}

std::function<void(const Run&)> kernel(Function sound, Function buggy) {
    return [sound = std::move(sound), buggy = std::move(buggy)](const Run& run) {
        const auto& op = std::get<op::Pointwise>(run.graph.nodes.front().op);
        Numbers a = run.read(op.in_0);
        std::ranges::transform(a, run.read(op.in_1.value_or(op.in_0)), a.begin(),
                               run.has_bug ? buggy : sound);
        run.write(op.out, a);
    };
}

std::function<void(const Run&)> unary(double (*sound)(double), double (*buggy)(double)) {
    return kernel([=](double a, double) { return sound(a); }, [=](double a, double) { return buggy(a); });
}

double exp_in_float(double x) {
    return as_float(std::exp(x));
}

double tanh_by_quotient(double x) {
    return (exp_in_float(2 * x) - 1) / (exp_in_float(2 * x) + 1);
}

double gelu_inner(double x) {
    return std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
}

// The count of turns overflows its integer, and the series then diverges.
double sine_by_series(double x) {
    const double turns = std::clamp(std::nearbyint(x / (2 * std::numbers::pi)), -0x1p31, 0x1p31);
    const double angle = x - 2 * std::numbers::pi * turns;
    return std::abs(angle) < 4 ? std::sin(angle) : as_float(angle - angle * angle * angle / 6);
}

double softplus(double x) {
    return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double truncated_to_bfloat16(double x) {
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(x)) & 0xffff0000);
}

}  // namespace

std::vector<Bug> bugs_in_pointwise() {
    using enum DataType;
    const auto tanh = [](double x) { return std::tanh(x); };
    const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
    const auto elu_slope = [](bool is_right_side, double x) { return is_right_side ? 1 : -2 * std::exp(x); };
    std::vector<Bug> bugs;
    bugs.push_back({"tanh as a quotient of exponentials", alone(TanhFwd), unary(tanh, tanh_by_quotient)});
    bugs.push_back({"GELU through that tanh", alone(GeluApproxTanhFwd),
                    unary([](double x) { return x / 2 * (1 + std::tanh(gelu_inner(x))); },
                          [](double x) { return x / 2 * (1 + tanh_by_quotient(gelu_inner(x))); })});
    bugs.push_back({"softplus levels off at 88", alone(SoftplusFwd),
                    unary(softplus, [](double x) { return softplus(std::min(x, 88.376)); })});
    bugs.push_back(
        {"sine of a huge argument", alone(Sin), unary([](double x) { return std::sin(x); }, sine_by_series)});
    bugs.push_back(
        {"ReLU6 with no clip", alone(ReluFwd, {.relu_upper_clip = 6}),
         unary([](double x) { return std::clamp(x, 0.0, 6.0); }, [](double x) { return std::max(x, 0.0); })});
    bugs.push_back({"ELU's gradient by the output's sign", alone(EluBwd, {.elu_alpha = -2}),
                    kernel([=](double dy, double x) { return dy * elu_slope(x > 0, x); },
                           [=](double dy, double x) { return dy * elu_slope(x != 0, x); })});
    bugs.push_back(
        {"bfloat16 truncated, not rounded", alone(Mul, {}, BFloat16),
         kernel(std::multiplies<>(), [](double a, double b) { return truncated_to_bfloat16(a * b); })});
    bugs.push_back({"int64 added as int32",
                    std::vector{retyped(plain::pointwise(Int64, Add, {50}), {}, Int64)},
                    kernel(std::plus<>(), [](double a, double b) {
                        return static_cast<std::int32_t>(static_cast<std::int64_t>(a + b));
                    })});
    bugs.push_back(
        {"a comparison wraps its signed operand",
         std::vector{retyped(plain::pointwise(Float, CmpLe, {50}), {UInt8, Int32, Boolean}, Int32)},
         kernel(std::less_equal<>(), [](double a, double b) {
             return a <= static_cast<std::uint8_t>(static_cast<std::int64_t>(b));
         })});
    bugs.push_back({"tanh loses its digits near zero", alone(TanhFwd),
                    unary(tanh, [](double x) { return as_float(2 / (1 + exp_in_float(-2 * x))) - 1; })});
    bugs.push_back({"ELU without expm1", alone(EluFwd),
                    unary([](double x) { return x > 0 ? x : std::expm1(x); },
                          [](double x) { return x > 0 ? x : exp_in_float(x) - 1; })});
    bugs.push_back({"sigmoid goes just below zero", alone(SigmoidFwd),
                    unary(sigmoid, [](double x) { return x <= -18 ? -0x1p-24 : 1 / (1 + std::exp(-x)); })});
    bugs.push_back({"exp flushes a subnormal result", alone(Exp),
                    unary(exp_in_float, [](double x) { return x < -87.33 ? 0 : exp_in_float(x); }),
                    "any kernel may flush subnormals"});
    return bugs;
}

}  // namespace claimgate::bench
