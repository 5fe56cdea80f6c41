#pragma once

#include <string_view>

namespace claimgate::numerics {

// How a GPU's matrix units add up products. They take a block of products and the running sum, align them all
// to the largest exponent, and cut off the bits that do not fit. docs/arithmetic.md gives the sources.
struct MatrixUnits {
    struct Sum {
        int fraction_bits = 0;  // That each term keeps. Zero if none is cut.
        // The most that n terms of one sign lose, in units of n * 2^-24 times their total.
        double bias = 0;

        bool operator==(const Sum&) const = default;
    };

    std::string_view archs;  // Globs, with spaces between them.
    Sum wide;                // For half, bfloat16 and tf32 operands.
    Sum narrow;              // For those of 8 bits or fewer.
    // Whether kernels multiply floats as three tf32 products, with no switch against it.
    bool splits_floats = false;
    bool flushes_subnormal_operands = false;
};

// Null for a CPU, and for a GPU whose maker is not known.
const MatrixUnits* matrix_units_of(std::string_view arch);

}  // namespace claimgate::numerics
