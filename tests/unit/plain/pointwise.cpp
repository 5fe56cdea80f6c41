#include <cmath>

#include "plain/machine.hpp"

namespace claimgate::plain {
namespace {

// In float, with the C library's functions.
float apply(PointwiseMode mode, float a, float b) {
    using enum PointwiseMode;
    const auto sigmoid = [](float x) { return 1 / (1 + std::exp(-x)); };
    switch (mode) {
    case Add:
        return a + b;
    case Mul:
        return a * b;
    case Div:
        return a / b;
    case CmpGt:
        return a > b ? 1 : 0;
    case Floor:
        return std::floor(a);
    case Exp:
        return std::exp(a);
    case Log:
        return std::log(a);
    case Rsqrt:
        return 1 / std::sqrt(a);
    case ReluFwd:
        return a > 0 ? a : 0;
    case ReluBwd:
        return b > 0 ? a : 0;
    case SigmoidFwd:
        return sigmoid(a);
    case SigmoidBwd:
        return a * sigmoid(b) * (1 - sigmoid(b));
    case TanhFwd:
        return std::tanh(a);
    case SwishFwd:
        return a * sigmoid(a);
    case GeluFwd:
        return a / 2 * (1 + std::erf(a / std::sqrt(2.0F)));
    default:
        throw Error("there is no plain kernel for this pointwise mode");
    }
}

}  // namespace

void compute(const op::Pointwise& pointwise, Machine& machine) {
    Numbers a = machine.read(pointwise.in_0);
    const Numbers b = machine.read(pointwise.in_1.value_or(pointwise.in_0));
    for (std::size_t i = 0; i < a.size(); ++i) {
        a[i] = apply(pointwise.mode, static_cast<float>(a[i]), static_cast<float>(b[i]));
    }
    machine.write(pointwise.out, a);
}

}  // namespace claimgate::plain
