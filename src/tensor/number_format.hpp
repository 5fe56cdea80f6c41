#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "tensor/data_type.hpp"

namespace claimgate {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

// The largest power of two that is not above the magnitude.
inline double binade(double value) {
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & 0x7ff0000000000000);
}

// The numbers that a data type holds.
struct NumberFormat {
    int precision = 0;    // Significant bits, the implied one included.
    double roundoff = 0;  // 2^-precision: the largest relative error of rounding to nearest.
    double smallest_normal = 0;
    double lowest = 0;
    double largest = 0;
    bool saturates = true;  // Rather than overflowing to infinity.

    // Of a floating-point type, half the distance between its numbers around this one.
    double half_spacing(double value) const { return std::max(binade(value), smallest_normal) * roundoff; }
};

const NumberFormat& format_of(DataType type);

// Past the range of these, one kernel wraps and another saturates. Narrower integers must saturate.
inline bool is_wide_integer(DataType type) {
    return type == DataType::Int32 || type == DataType::Int64;
}

// Graphs saturate fp8_e5m2 too, but many a sound kernel overflows to its infinity.
inline bool must_saturate(DataType type) {
    return format_of(type).saturates && !is_wide_integer(type) && type != DataType::Fp8E5M2;
}

// To nearest, with ties to even; but fp8_e8m0 rounds down, and a boolean is whatever is not zero.
double round_to(DataType type, double value);
// The least number of the type that is not below a value of zero or more, or else its largest.
double round_up_to(DataType type, double value);

// Elements are `step` elements apart in memory, and need no alignment.
void decode(DataType type, const std::byte* first, std::int64_t step, std::span<double> values);
void encode(DataType type, std::span<const double> values, std::byte* first, std::int64_t step);

}  // namespace claimgate
