#include "numerics/reference/ops/pointwise_formulas.hpp"
#include "opencl/ops.hpp"
#include "tensor/layout.hpp"

namespace claimgate::opencl {
namespace {

using enum PointwiseMode;
using numerics::Arithmetic;
using numerics::Bounded;

static_assert(pointwise_mode_count == 47, "kernels/pointwise.cl must be given each new mode");

// Declared again in kernels/pointwise.cl.
struct PointwiseShape {
    Layout out;
    std::array<std::array<std::int64_t, max_rank>, 3> strides{};
    std::int64_t rank, inputs, mode;
    float low, high, slope, alpha, beta, unused = 0;
};

PointwiseShape shape_of(const op::Pointwise& op, const Array& out) {
    return {.out = Layout(out),
            .rank = std::ssize(out.dims),
            .inputs = pointwise_signatures[op.mode].inputs,
            .mode = static_cast<std::int64_t>(op.mode),
            .low = op.lower_clip(),
            .high = op.upper_clip(),
            .slope = op.slope(),
            .alpha = op.alpha(),
            .beta = op.beta()};
}

// Allows for the device's own error, where it has no doubles. An inherited error is the difference of two
// more evaluations, each as inexact as the value.
Bounded widened(Bounded x, PointwiseMode mode, bool is_rounded_once) {
    static const Arithmetic of_device(DataType::Float, false);
    if (!std::isfinite(x.value)) {
        x.error = infinity;
    } else if (!is_rounded_once) {
        const double own = of_device.rounded({0, 0, x.magnitude}, roundings_of(mode, of_device)).error;
        x.error += x.error == 0 ? own : 3 * own;
    } else if (x.error > 0) {
        x.error += 2 * float_roundoff * (std::abs(x.value) + x.error);
    }
    return x;
}

// A fused kernel may start a sum from its addend, which then takes the sum's roundings.
void charge_addend(Array& out, const Array& addend, const Array& sum, const Arithmetic& arithmetic) {
    if (sum.sum_roundings == 0) {
        return;
    }
    out.sum_roundings = std::max(out.sum_roundings, sum.sum_roundings);
    const auto repeated = [&](const Array& a) {
        return broadcast_strides(a.dims, a.strides, out.dims.size());
    };
    for_each_run(out.dims, {out.strides, repeated(addend), repeated(sum)}, [&](const StridedRun& run) {
        for (std::int64_t i = 0; i < run.length; ++i) {
            out.errors[run.at(0, i)] +=
                error_as_first_term(numerics::element(addend, run.at(1, i)),
                                    numerics::element(sum, run.at(2, i)), sum.sum_roundings, arithmetic);
        }
    });
}

}  // namespace

void compute(const op::Pointwise& pointwise, const Step& step) {
    Array out = Array::like(step.evaluation.tensor(pointwise.out));
    PointwiseShape shape = shape_of(pointwise, out);
    std::vector<Array> inputs;
    std::vector<Memory> operands;
    for (const op::Port& port : {op::Port(pointwise.in_0), pointwise.in_1, pointwise.in_2}) {
        if (port) {
            const Array& input = inputs.emplace_back(step.read(*port));
            std::ranges::copy(broadcast_strides(input.dims, input.strides, out.dims.size()),
                              shape.strides[operands.size()].begin());
            operands.push_back(step.device.upload(input));
        }
    }
    const Memory shape_memory = step.device.upload_struct(shape);
    std::vector<cl_mem> arguments(4, shape_memory.get());  // A port that is not in use is never read.
    std::ranges::transform(operands, arguments.begin() + 1, &Memory::get);

    const double roundings = roundings_of(pointwise.mode, step.arithmetic);
    step.device.run({Program::Pointwise, "pointwise", arguments, out.size(), 1},
                    [&](std::int64_t offset, const Result& result) {
                        const bool is_rounded_once = result.third < 0;
                        Bounded x{result.value, result.second, result.third};
                        x = step.device.is_wide() ? x : widened(x, pointwise.mode, is_rounded_once);
                        set_element(out, offset,
                                    is_rounded_once ? step.arithmetic.rounded_once(x)
                                                    : step.arithmetic.rounded(x, roundings));
                    });
    if (pointwise.mode == Add || pointwise.mode == Sub) {
        charge_addend(out, inputs[1], inputs[0], step.arithmetic);
        charge_addend(out, inputs[0], inputs[1], step.arithmetic);
    }
    step.write(pointwise.out, std::move(out));
}

}  // namespace claimgate::opencl
