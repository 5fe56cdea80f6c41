#pragma once

#include <span>
#include <string_view>

#include "tensor/number_format.hpp"

// GPUs' matrix units, bit for bit. bench/hardware checks NVIDIA's against real devices' results.
namespace claimgate::emulated {

struct MatrixUnit {
    enum class Kind {
        FusedMultiplyAdd,  // No unit: one term at a time, rounded to float.
        CutTowardZero,     // NVIDIA's.
        Pairwise,          // CDNA 2's.
        CutAndRoundDown,   // CDNA 3's.
    };

    Kind kind = Kind::FusedMultiplyAdd;
    std::size_t block = 1;
    int fraction_bits = 0;
    DataType operands = DataType::Float;

    // Float stands for tf32. Throws an Error for an arch that is not emulated.
    static MatrixUnit of(std::string_view arch, DataType operands);

    // The operands are numbers of their type, and `sum` is a float.
    double add_products(std::span<const double> a, std::span<const double> b, double sum) const;
};

// Toward zero, to so many significant bits.
double truncated(double value, int bits);

}  // namespace claimgate::emulated
