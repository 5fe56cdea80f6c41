#pragma once

#include <cstdint>

namespace claimgate::numerics {

// The sum, the sum of squares and the largest of some numbers' magnitudes.
struct Norms {
    double sum = 0;
    double squares = 0;
    double largest = 0;

    void add(double magnitude) {
        sum += magnitude;
        squares += magnitude * magnitude;
        largest = magnitude > largest ? magnitude : largest;
    }
    void add(const Norms& other) {
        sum += other.sum;
        squares += other.squares;
        largest = other.largest > largest ? other.largest : largest;
    }
    Norms times(double factor) const { return {sum * factor, squares * factor * factor, largest * factor}; }
};

inline constexpr int tile_rows = 6;

// The inner loops, for one vector width.
struct Kernels {
    int tile_columns;
    // Sets or increases tile_columns adjacent elements at each of the tile_rows pointers in `c`. Element
    // (i, k) of the left operand is a[i][a_columns[k]]; `b` has `depth` packed rows.
    void (*multiply_tile)(std::int64_t depth, const double* const* a, const std::int64_t* a_columns,
                          const double* b, double* const* c, bool accumulate);
    void (*add_norms)(const double* values, std::int64_t count, Norms& norms);
    // The largest value, or minus infinity.
    double (*maximum)(const double* values, std::int64_t count);
    // Replaces each value with exp(value - shift).
    void (*exponentiate)(double* values, std::int64_t count, double shift);
};

extern const Kernels portable_kernels;
extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;

// The fastest that this processor runs.
const Kernels& native_kernels();

}  // namespace claimgate::numerics
