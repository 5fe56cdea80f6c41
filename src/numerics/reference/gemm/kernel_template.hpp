#pragma once

#include "numerics/reference/gemm/kernels.hpp"

// This is compiled for instruction sets that the processor may lack. So that no such code is shared with
// other files, it has internal linkage and calls nothing from the standard library.
namespace claimgate::numerics {
namespace {

// `Vector` is a GCC vector of doubles, and a tile is `Across` of them wide.
template <class Vector, int Across>
struct KernelTemplate {
    using Integers = decltype(Vector{} < Vector{});
    static constexpr int lanes = sizeof(Vector) / sizeof(double);
    static constexpr double infinity = __builtin_inf();

    static Vector load(const double* from) {
        Vector vector;
        __builtin_memcpy(&vector, from, sizeof vector);
        return vector;
    }

    static void store(double* to, const Vector& vector) { __builtin_memcpy(to, &vector, sizeof vector); }

    // Fewer values than there are lanes.
    static Vector load_tail(const double* from, std::int64_t count, double filler) {
        Vector vector = Vector{} + filler;
        for (int lane = 0; lane < count; ++lane) {
            vector[lane] = from[lane];
        }
        return vector;
    }

    static Vector larger(const Vector& a, const Vector& b) { return a > b ? a : b; }

    static void multiply_tile(std::int64_t depth, const double* const* a, const std::int64_t* a_columns,
                              const double* b, double* const* c, bool accumulate) {
        Vector sums[tile_rows][Across] = {};
#pragma GCC unroll 6
        for (int i = 0; i < tile_rows; ++i) {
            __builtin_prefetch(c[i], 1);
            __builtin_prefetch(c[i] + Across * lanes - 1, 1);
        }
#pragma GCC unroll 4
        for (std::int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 6
            for (int i = 0; i < tile_rows; ++i) {
                const double factor = a[i][a_columns[k]];
#pragma GCC unroll 4
                for (int j = 0; j < Across; ++j) {
                    sums[i][j] += factor * load(b + (k * Across + j) * lanes);
                }
            }
        }
#pragma GCC unroll 6
        for (int i = 0; i < tile_rows; ++i) {
#pragma GCC unroll 4
            for (int j = 0; j < Across; ++j) {
                double* to = c[i] + j * lanes;
                store(to, accumulate ? sums[i][j] + load(to) : sums[i][j]);
            }
        }
    }

    static void add_norms(const double* values, std::int64_t count, Norms& norms) {
        Vector sum{};
        Vector squares{};
        Vector largest{};
        const auto add = [&](const Vector& vector) {
            const Vector magnitude = larger(-vector, vector);
            sum += magnitude;
            squares += magnitude * magnitude;
            largest = larger(magnitude, largest);
        };
        std::int64_t i = 0;
        for (; i + lanes <= count; i += lanes) {
            add(load(values + i));
        }
        if (i < count) {
            add(load_tail(values + i, count - i, 0));
        }
        for (int lane = 0; lane < lanes; ++lane) {
            norms.sum += sum[lane];
            norms.squares += squares[lane];
            norms.largest = largest[lane] > norms.largest ? largest[lane] : norms.largest;
        }
    }

    static double maximum(const double* values, std::int64_t count) {
        const std::int64_t whole = count - count % lanes;
        Vector largest = load_tail(values + whole, count - whole, -infinity);
        // From both ends, so that one comparison need not wait for the other.
        Vector from_end = largest;
        for (std::int64_t i = 0, j = whole - lanes; i <= j; i += lanes, j -= lanes) {
            largest = larger(load(values + i), largest);
            from_end = larger(load(values + j), from_end);
        }
        largest = larger(from_end, largest);
        double result = -infinity;
        for (int lane = 0; lane < lanes; ++lane) {
            result = largest[lane] > result ? largest[lane] : result;
        }
        return result;
    }

    // exp(x) = 2^n exp(r), with |r| <= ln(2)/2 and Taylor's series to r^13. Within two ulps, but for
    // results too near either end of the range to matter, which become 0 and infinity.
    static Vector exp(const Vector& x) {
        constexpr double shifter = 0x1.8p52;  // Leaves the nearest integer in the low bits.
        const Vector shifted = x * 0x1.71547652b82fep0 + shifter;
        const Vector n = shifted - shifter;
        const Vector r = (x - n * 0x1.62e42feep-1) - n * 0x1.a39ef35793c76p-33;
        const Vector r2 = r * r;
        const Vector r4 = r2 * r2;
        const Vector low = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
        const Vector middle = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
        const Vector high =
            (1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600 + r * (1. / 6227020800));
        const Vector series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
        const Integers power = (__builtin_bit_cast(Integers, shifted) + 1023) << 52;
        const Vector result = series * __builtin_bit_cast(Vector, power);
        return x < -708 ? Vector{} : x > 709 ? Vector{} + infinity : result;
    }

    static void exponentiate(double* values, std::int64_t count, double shift) {
        std::int64_t i = 0;
        for (; i + lanes <= count; i += lanes) {
            store(values + i, exp(load(values + i) - shift));
        }
        const Vector tail = exp(load_tail(values + i, count - i, shift) - shift);
        for (int lane = 0; i + lane < count; ++lane) {
            values[i + lane] = tail[lane];
        }
    }

    static constexpr Kernels kernels{Across * lanes, multiply_tile, add_norms, maximum, exponentiate};
};

using PortableKernels = KernelTemplate<double __attribute__((vector_size(16))), 2>;
using Avx2Kernels = KernelTemplate<double __attribute__((vector_size(32))), 2>;
using Avx512Kernels = KernelTemplate<double __attribute__((vector_size(64))), 4>;

}  // namespace
}  // namespace claimgate::numerics
