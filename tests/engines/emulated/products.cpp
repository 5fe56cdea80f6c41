// A GEMM, and convolutions as implicit GEMMs.
#include "emulated/gpu.hpp"
#include "tensor/layout.hpp"

namespace claimgate::emulated {
namespace {

Dims spatial(const Dims& dims) {
    return {dims.begin() + 2, dims.end()};
}

// A tap of a window that lands inside the image: its places in the planes of y, x and w.
using Touch = std::array<std::int64_t, 3>;

// For each place in the plane of the convolution's result.
std::vector<std::vector<Touch>> touches_of(const op::Convolution& conv, const Gpu& gpu) {
    const std::array planes{spatial(gpu.dims(conv.y)), spatial(gpu.dims(conv.x)), spatial(gpu.dims(conv.w))};
    const auto& [outputs, image, taps] = planes;
    const auto result = static_cast<std::size_t>(conv.direction);
    std::vector<std::vector<Touch>> touches(product(planes.at(result)));
    for (std::int64_t output = 0; output < product(outputs); ++output) {
        const Dims origin = index_at(output, outputs, packed_strides(outputs));
        for (std::int64_t tap = 0; tap < product(taps); ++tap) {
            Dims at = index_at(tap, taps, packed_strides(taps));
            for (std::size_t i = 0; i < at.size(); ++i) {
                at[i] = origin[i] * conv.stride[i] + at[i] * conv.dilation[i] - conv.pre_padding[i];
            }
            if (Box::whole(image).contains(at)) {
                const Touch touch{output, offset_of(at, packed_strides(image)),
                                  conv.flips_filter() ? product(taps) - 1 - tap : tap};
                touches[touch.at(result)].push_back(touch);
            }
        }
    }
    return touches;
}

}  // namespace

void multiply(const op::Matmul& matmul, Gpu& gpu) {
    const Dims& dims = gpu.dims(matmul.c);
    const std::size_t rows = dims.size() - 2;
    const std::int64_t depth = gpu.dims(matmul.a).back();
    Numbers c(product(dims));
    Numbers left(depth);
    Numbers right(depth);
    for (std::int64_t at = 0; at < std::ssize(c); ++at) {
        const Dims index = index_at(at, dims, packed_strides(dims));
        const auto matrix_in = [&](Uid operand) {
            const Dims& own = gpu.dims(operand);
            std::int64_t batch = 0;
            for (std::size_t axis = 0; axis < rows; ++axis) {
                batch = batch * own[axis] + index[axis] * own[axis] / dims[axis];
            }
            return &gpu.tensors.at(operand)[batch * own[rows] * own.back()];
        };
        const double* a = matrix_in(matmul.a) + index[rows] * depth;
        const double* b = matrix_in(matmul.b) + index.back();
        for (std::int64_t k = 0; k < depth; ++k) {
            left[k] = a[k];
            right[k] = b[k * dims.back()];
        }
        c[at] = gpu.main_dot(left, right, gpu.type(matmul.a));
    }
    gpu.write(matmul.c, std::move(c));
}

void convolve(const op::Convolution& conv, Gpu& gpu) {
    const std::array ports{conv.y, conv.x, conv.w};
    const auto result = static_cast<std::size_t>(conv.direction);
    const std::array operands{(result + 1) % 3, (result + 2) % 3};
    const Dims& x = gpu.dims(conv.x);
    const Dims& w = gpu.dims(conv.w);
    const std::int64_t filters = w[0] / (x[1] / w[1]);  // Of one group.
    const std::int64_t depth = std::array{w[1], filters, x[0]}.at(result);
    // The planes of y, x and w that meet in a term, from the result's first two indices and the summed one.
    const auto planes_of = [&](std::int64_t outer, std::int64_t inner, std::int64_t summed) -> Touch {
        const auto [n, filter, channel] = std::array{
            Touch{outer, inner, summed}, Touch{outer, inner / w[1] * filters + summed, inner % w[1]},
            Touch{summed, outer, inner}}.at(result);
        return {n * w[0] + filter, n * x[1] + filter / filters * w[1] + channel, filter * w[1] + channel};
    };
    const std::vector<std::vector<Touch>> touches = touches_of(conv, gpu);
    const Dims& dims = gpu.dims(ports.at(result));
    Numbers sums;
    std::array<Numbers, 2> terms;
    for (std::int64_t plane = 0; plane < dims[0] * dims[1]; ++plane) {
        std::vector<Touch> planes(depth);
        for (std::int64_t i = 0; i < depth; ++i) {
            planes[i] = planes_of(plane / dims[1], plane % dims[1], i);
        }
        for (const std::vector<Touch>& of_place : touches) {
            for (std::size_t side = 0; side < 2; ++side) {
                const std::size_t port = operands[side];
                const Numbers& numbers = gpu.tensors.at(ports[port]);
                const std::int64_t size = product(std::span(gpu.dims(ports[port])).subspan(2));
                terms[side].clear();
                for (const Touch& touch : of_place) {
                    std::ranges::transform(planes, std::back_inserter(terms[side]), [&](const Touch& each) {
                        return numbers[each[port] * size + touch[port]];
                    });
                }
            }
            sums.push_back(gpu.main_dot(terms[0], terms[1], gpu.type(ports[operands[0]])));
        }
    }
    gpu.write(ports.at(result), std::move(sums));
}

}  // namespace claimgate::emulated
