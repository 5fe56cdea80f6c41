#include <cfloat>
#include <numeric>

#include "opencl/ops.hpp"
#include "tensor/layout.hpp"

namespace claimgate::opencl {
namespace {

using numerics::Bounded;

// These two are declared again in kernels/sums.cl.
struct MatmulShape {
    Layout a, b, c;
    std::int64_t rank;
};

struct ConvolutionShape {
    Layout x, w, y;
    std::array<std::int64_t, 3> padding, stride, dilation;
    std::int64_t flips, channels, filters;
};

std::array<std::int64_t, 3> filled_in(const Dims& given, std::int64_t filler) {
    std::array all{filler, filler, filler};
    std::ranges::copy(given, all.begin());
    return all;
}

// Allows for the device's own error, where it has no doubles.
Bounded widened(Bounded total, std::int64_t terms, const numerics::Summation& summation) {
    if (!std::isfinite(total.value)) {
        return {total.value, infinity};
    }
    if (total.magnitude <= summation.exact_up_to && total.error == 0) {
        return total;
    }
    // The norms are plain float sums. The total loses two roundings of its second part with each term.
    const auto count = static_cast<double>(terms);
    const double of_norms = std::exp((count + 16) * float_roundoff);
    total.magnitude *= of_norms;
    total.error = total.error * of_norms +
                  count * (8 * float_roundoff * float_roundoff * total.magnitude + 4 * FLT_MIN);
    return total;
}

struct Contraction {
    const char* kernel;
    Memory shape;
    Uid a, b, result;
    std::int64_t terms;  // The most in one sum.
};

void contract(const Contraction& contraction, const Step& step) {
    const Array a = step.read(contraction.a);
    const Array b = step.read(contraction.b);
    const numerics::Summation summation = step.arithmetic.summation(
        contraction.terms,
        step.evaluation.distribution(contraction.a).times(step.evaluation.distribution(contraction.b)));
    Array sums = Array::like(step.evaluation.tensor(contraction.result));
    sums.sum_roundings = summation.roundings;

    const Memory a_memory = step.device.upload(a);
    const Memory b_memory = step.device.upload(b);
    step.device.run(
        {Program::Sums,
         contraction.kernel,
         {contraction.shape.get(), a_memory.get(), b_memory.get()},
         sums.size(),
         contraction.terms},
        [&](std::int64_t offset, const Result& result) {
            const Bounded total{result.value, result.second, result.third};
            set_element(
                sums, offset,
                summation(step.device.is_wide() ? total : widened(total, contraction.terms, summation)));
        });
    step.write(contraction.result, std::move(sums));
}

// Of its array.
Layout layout_of(const Tensor& tensor) {
    return {tensor.dims, dense_strides(tensor.dims, tensor.strides)};
}

// With a stride, only some taps reach any one position of dx.
std::int64_t most_taps_reaching(const op::Convolution& conv, const Dims& w) {
    std::int64_t taps = 1;
    for (std::size_t i = 0; i < conv.stride.size(); ++i) {
        taps *= divide_up(w[i + 2], conv.stride[i] / std::gcd(conv.stride[i], conv.dilation[i]));
    }
    return taps;
}

}  // namespace

void compute(const op::Matmul& matmul, const Step& step) {
    const auto layout = [&](Uid uid) { return layout_of(step.evaluation.tensor(uid)); };
    const Dims& a = step.evaluation.tensor(matmul.a).dims;
    const MatmulShape shape{layout(matmul.a), layout(matmul.b), layout(matmul.c), std::ssize(a)};
    contract({"matmul", step.device.upload_struct(shape), matmul.a, matmul.b, matmul.c, a.back()}, step);
}

void compute(const op::Convolution& conv, const Step& step) {
    const Dims& w = step.evaluation.tensor(conv.w).dims;
    const Dims& y = step.evaluation.tensor(conv.y).dims;
    const std::int64_t filters = w[0] / (step.evaluation.tensor(conv.x).dims[1] / w[1]);
    const auto run = [&](const char* kernel, Uid a, Uid b, Uid result, std::int64_t terms) {
        const auto layout = [&](Uid uid) { return layout_of(step.evaluation.tensor(uid)); };
        const ConvolutionShape shape{.x = layout(conv.x),
                                     .w = layout(conv.w),
                                     .y = layout(conv.y),
                                     .padding = filled_in(conv.pre_padding, 0),
                                     .stride = filled_in(conv.stride, 1),
                                     .dilation = filled_in(conv.dilation, 1),
                                     .flips = conv.flips_filter() ? 1 : 0,
                                     .channels = w[1],
                                     .filters = filters};
        contract({kernel, step.device.upload_struct(shape), a, b, result, terms}, step);
    };
    switch (conv.direction) {
    case op::Convolution::Direction::Forward:
        return run("convolve_forward", conv.x, conv.w, conv.y, product(w) / w[0]);
    case op::Convolution::Direction::Data:
        return run("convolve_data", conv.y, conv.w, conv.x, filters * most_taps_reaching(conv, w));
    case op::Convolution::Direction::Weights:
        return run("convolve_weights", conv.x, conv.y, conv.w, product(y) / y[1]);
    }
}

}  // namespace claimgate::opencl
