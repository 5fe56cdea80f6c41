#include <numbers>

#include "numerics/layout.hpp"
#include "numerics/ops/ops.hpp"

namespace claimgate::numerics {
namespace {

using enum PointwiseMode;
using Operands = std::array<Bounded, 3>;

// Fast logarithms aim at an absolute error, and a coarser one than other functions do: oneDNN's reaches
// 7e-6. This makes the budget 2^-16, still far below what tf32 would lose.
constexpr double logarithm_slack = 8;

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

// One pointwise mode with its settings. In backward modes, a is the gradient and b the forward input.
class Function {
public:
    Function(const op::Pointwise& op, const Arithmetic& arithmetic)
        : mode_(op.mode),
          arithmetic_(arithmetic),
          low_(op.relu_lower_clip.value_or(0)),
          high_(op.relu_upper_clip.value_or(std::numeric_limits<float>::max())),
          slope_(op.relu_lower_clip_slope.value_or(0)),
          alpha_(op.elu_alpha.value_or(1)),
          beta_((mode_ == SwishFwd || mode_ == SwishBwd ? op.swish_beta : op.softplus_beta).value_or(1)) {}

    Bounded operator()(const Operands& in) const {
        const double result = value(in[0].value, in[1].value, in[2].value);
        if (std::isnan(in[0].value) || std::isnan(in[1].value) || std::isnan(in[2].value)) {
            return {result, infinity};  // Kernels differ on what max, relu and the like make of a NaN.
        }
        const bool is_exact = in[0].error == 0 && in[1].error == 0 && in[2].error == 0;
        return with_own_error({result, is_exact ? 0 : inherited_error(in, result)},
                              std::abs(in[0].value) + in[0].error, std::abs(in[1].value) + in[1].error, in);
    }

private:
    double value(double a, double b, double c) const {
        if (mode_ == BinarySelect) {
            return c != 0 ? a : b;
        }
        return input_count(mode_) == 1 ? unary(a) : binary(a, b);
    }

    double unary(double a) const {
        switch (mode_) {
        case Abs:
            return std::abs(a);
        case Ceil:
            return std::ceil(a);
        case EluFwd:
            return a > 0 ? a : alpha_ * std::expm1(a);
        case Erf:
            return std::erf(a);
        case Exp:
            return std::exp(a);
        case Floor:
            return std::floor(a);
        case GeluApproxTanhFwd:
            return a / 2 * (1 + gelu_tanh(a));
        case GeluFwd:
            return a * normal_cdf(a);
        case Log:
            return std::log(a);
        case LogicalNot:
            return truth(a == 0);
        case Neg:
            return -a;
        case Reciprocal:
            return 1 / a;
        case ReluFwd:
            return a <= low_ ? low_ + (slope_ == 0 ? 0 : slope_ * (a - low_)) : std::min(a, high_);
        case Rsqrt:
            return 1 / std::sqrt(a);
        case SigmoidFwd:
            return sigmoid(a);
        case Sin:
            return std::sin(a);
        case SoftplusFwd:
            return (std::max(beta_ * a, 0.0) + std::log1p(std::exp(-std::abs(beta_ * a)))) / beta_;
        case Sqrt:
            return std::sqrt(a);
        case SwishFwd:
            return a * sigmoid(beta_ * a);
        case Tan:
            return std::tan(a);
        case TanhFwd:
            return std::tanh(a);
        default:
            return a;
        }
    }

    double binary(double a, double b) const {
        switch (mode_) {
        case Add:
            return a + b;
        case AddSquare:
            return a + b * b;
        case CmpEq:
            return truth(a == b);
        case CmpGe:
            return truth(a >= b);
        case CmpGt:
            return truth(a > b);
        case CmpLe:
            return truth(a <= b);
        case CmpLt:
            return truth(a < b);
        case CmpNeq:
            return truth(a != b);
        case Div:
            return a / b;
        case LogicalAnd:
            return truth(a != 0 && b != 0);
        case LogicalOr:
            return truth(a != 0 || b != 0);
        case Max:
            return std::max(a, b);
        case Min:
            return std::min(a, b);
        case Mul:
            return a * b;
        case Sub:
            return a - b;
        default:
            return a * derivative(b);
        }
    }

    double derivative(double x) const {
        switch (mode_) {
        case EluBwd:
            return x > 0 ? 1 : alpha_ * std::exp(x);
        case GeluApproxTanhBwd: {
            const double t = gelu_tanh(x);
            return (1 + t + x * (1 - t * t) * gelu_tanh_inner_slope(x)) / 2;
        }
        case GeluBwd:
            return normal_cdf(x) + x * std::exp(-x * x / 2) * root_two_over_pi / 2;
        case ReluBwd:
            return x <= low_ ? slope_ : truth(x <= high_);
        case SigmoidBwd:
            return sigmoid(x) * sigmoid(-x);
        case SoftplusBwd:
            return sigmoid(beta_ * x);
        case SwishBwd:
            return sigmoid(beta_ * x) * (1 + beta_ * x * sigmoid(-beta_ * x));
        default:
            return 4 * sigmoid(2 * x) * sigmoid(-2 * x);
        }
    }

    // How far the result moves as the operands range over their bounds. Nearly all modes are monotonic
    // on either side of zero, so it is enough to try each operand's ends, and zero if it lies between.
    double inherited_error(const Operands& in, double result) const {
        std::array<std::array<double, 3>, 3> trials{};
        std::array<int, 3> counts{};
        for (std::size_t i = 0; i < in.size(); ++i) {
            if (!(in[i].error < infinity)) {
                return infinity;
            }
            trials[i] = {in[i].value - in[i].error, in[i].value + in[i].error, 0};
            counts[i] = in[i].error == 0 ? 1 : 2 + static_cast<int>(std::abs(in[i].value) < in[i].error);
        }
        double furthest = 0;
        for (const double a : std::span(trials[0]).first(counts[0])) {
            for (const double b : std::span(trials[1]).first(counts[1])) {
                for (const double c : std::span(trials[2]).first(counts[2])) {
                    const double moved = value(a, b, c);
                    furthest = std::isnan(moved) ? infinity : std::max(furthest, std::abs(moved - result));
                }
            }
        }
        return furthest + between_trials(in);
    }

    // What those trials can miss in the other modes: a turning point, a pole or a coincidence.
    double between_trials(const Operands& in) const {
        const Bounded& a = in[0];
        const Bounded& b = in[1];
        const auto bend = [](double error) { return std::min(error * error, error); };
        switch (mode_) {
        case GeluApproxTanhFwd:
        case GeluFwd:
            return std::abs(a.value) - a.error < 1 ? bend(a.error) : 0;
        case Sin:
            return bend(a.error);
        case SwishFwd:
            return std::abs(beta_) * (std::abs(a.value) - a.error) < 2 ? bend(beta_ * a.error) : 0;
        case GeluApproxTanhBwd:
        case GeluBwd:
        case SwishBwd:
            return (std::abs(a.value) + a.error) * bend(std::max(std::abs(beta_), 1.0) * b.error);
        case ReluBwd:
            return 2 * b.error >= high_ - low_ ? std::abs(a.value) + a.error : 0;
        case Tan:
            return std::abs(std::cos(a.value)) <= a.error ? infinity : 0;
        case CmpEq:
        case CmpNeq:
            return truth(std::abs(a.value - b.value) <= a.error + b.error);
        default:
            return 0;
        }
    }

    // Adds what the kernel's own arithmetic may do; a and b are the operands' largest magnitudes. Where
    // the usual formula takes a function away from 1, as 1 + erf does, its error is relative to that 1.
    Bounded with_own_error(const Bounded& result, double a, double b, const Operands& in) const {
        const double size = std::abs(result.value) + result.error;
        const auto rounded = [&](double roundings, double magnitude) {
            return arithmetic_.rounded({result.value, result.error, magnitude}, roundings);
        };
        const auto approximated = [&](double magnitude) {
            return rounded(arithmetic_.function_error() / arithmetic_.roundoff(), magnitude);
        };
        switch (mode_) {
        case AddSquare:
            return rounded(2, a + b * b);
        case Div:
        case Reciprocal:
        case Rsqrt:
        case Sqrt:
            return rounded(6, size);
        case ReluFwd:
            return slope_ != 0 && in[0].value - in[0].error <= low_
                       ? rounded(3, std::abs(low_) + std::abs(slope_) * (a + std::abs(low_)))
                       : arithmetic_.rounded_once(result);
        case Exp:
            return approximated(size * (1 + a / 8));  // Scaling the argument rounds it.
        case Erf:
        case SigmoidFwd:
        case TanhFwd:
            return approximated(1);
        case Log:
            return approximated(logarithm_slack + size);
        case Sin:
            return approximated(1 + a / 8);
        case Tan:
            return approximated((1 + size * size) * (1 + a / 8));
        case EluFwd:
            return approximated(size + std::abs(alpha_));
        case SoftplusFwd:
            return approximated(size + logarithm_slack / std::abs(beta_));
        case GeluApproxTanhFwd:
        case GeluFwd:
        case SwishFwd:
            return approximated(a);
        case EluBwd:
            return approximated(a * std::max(std::abs(alpha_), 1.0));
        case SigmoidBwd:
        case SoftplusBwd:
            return approximated(a);
        case TanhBwd:
            return approximated(2 * a);
        case GeluBwd:
            return approximated(a * (1 + b));
        case GeluApproxTanhBwd:
            return approximated(a * (1 + b * gelu_tanh_inner_slope(b)));
        case SwishBwd:
            return approximated(a * (1 + std::abs(beta_) * b));
        default:
            return arithmetic_.rounded_once(result);
        }
    }

    PointwiseMode mode_;
    const Arithmetic& arithmetic_;
    double low_, high_, slope_, alpha_, beta_;
};

Array coordinates(const Tensor& out, std::size_t axis) {
    Array array = Array::like(out);
    Dims counting(out.rank(), 0);
    counting[axis] = 1;
    for_each_run(array.dims, {array.strides, counting}, [&](const Run& run) {
        for (std::int64_t i = 0; i < run.length; ++i) {
            set_element(array, run.at(0, i), {static_cast<double>(run.at(1, i))});
        }
    });
    return array;
}

// What an addend suffers if a fused kernel starts a sum from it, as convolutions do with their bias.
double error_as_first_term(const Bounded& addend, const Bounded& sum, double roundings,
                           const Arithmetic& arithmetic) {
    const double magnitude = std::abs(addend.value);
    const bool is_exact = arithmetic.has_exact_sums() && sum.error == 0 && addend.error == 0 &&
                          magnitude <= arithmetic.integer_limit() / 2 && magnitude == std::floor(magnitude);
    return is_exact || roundings == 0 ? 0 : roundings * arithmetic.roundoff() * magnitude;
}

}  // namespace

void evaluate(const op::Pointwise& pointwise, Evaluation& evaluation) {
    const Tensor& tensor = evaluation.tensor(pointwise.out);
    if (pointwise.mode == GenIndex) {
        return evaluation.write(pointwise.out, coordinates(tensor, *pointwise.axis));
    }
    const Arithmetic& arithmetic = evaluation.arithmetic();
    const Function function(pointwise, arithmetic);
    Array out = Array::like(tensor);
    std::vector<const Array*> inputs;
    std::vector<Dims> layouts{out.strides};
    for (const op::Port& port : {op::Port(pointwise.in_0), pointwise.in_1, pointwise.in_2}) {
        if (port) {
            const Array* input = inputs.emplace_back(&evaluation.read(*port));
            layouts.push_back(broadcast_strides(input->dims, input->strides, tensor.rank()));
        }
    }
    if (pointwise.mode == Add || pointwise.mode == Sub) {
        out.sum_roundings = std::max(inputs[0]->sum_roundings, inputs[1]->sum_roundings);
    }
    for_each_run(out.dims, layouts, [&](const Run& run) {
        Operands in{};
        for (std::int64_t i = 0; i < run.length; ++i) {
            for (std::size_t port = 0; port < inputs.size(); ++port) {
                in[port] = element(*inputs[port], run.at(port + 1, i));
            }
            Bounded result = function(in);
            if (out.sum_roundings > 0) {
                result.error += error_as_first_term(in[1], in[0], inputs[0]->sum_roundings, arithmetic) +
                                error_as_first_term(in[0], in[1], inputs[1]->sum_roundings, arithmetic);
            }
            set_element(out, run.at(0, i), result);
        }
    });
    evaluation.write(pointwise.out, std::move(out));
}

}  // namespace claimgate::numerics
