#pragma once

#include <cstdint>

#include "base/spelling.hpp"

namespace claimgate {

enum class DataType : std::uint8_t {
    Unset,
    Double,
    Float,
    Half,
    BFloat16,
    Fp8E4M3,
    Fp8E5M2,
    Fp8E4M3Fnuz,
    Fp8E5M2Fnuz,
    Fp8E8M0,
    Fp6E2M3,
    Fp6E3M2,
    Fp4E2M1,
    Int8,
    UInt8,
    Int32,
    Int64,
    Int4,
    Boolean,
};

inline constexpr auto data_types =
    spell<DataType>("data type", "unset", "double", "float", "half", "bfloat16", "fp8_e4m3", "fp8_e5m2",
                    "fp8_e4m3_fnuz", "fp8_e5m2_fnuz", "fp8_e8m0", "fp6_e2m3", "fp6_e3m2", "fp4_e2m1", "int8",
                    "uint8", "int32", "int64", "int4", "boolean");

constexpr bool is_floating(DataType type) {
    return type >= DataType::Double && type <= DataType::Fp4E2M1;
}

// The bits that carry the value.
constexpr int bit_width(DataType type) {
    using enum DataType;
    switch (type) {
    case Double:
    case Int64:
        return 64;
    case Float:
    case Int32:
        return 32;
    case Half:
    case BFloat16:
        return 16;
    case Fp6E2M3:
    case Fp6E3M2:
        return 6;
    case Fp4E2M1:
    case Int4:
        return 4;
    default:
        return 8;
    }
}

constexpr bool has_16_bits(DataType type) {
    return type == DataType::Half || type == DataType::BFloat16;
}

constexpr bool is_narrower_than_float(DataType type) {
    return is_floating(type) && bit_width(type) < 32;
}

// The bytes that an element takes in a buffer or a file, where narrow types are not packed.
constexpr int element_size(DataType type) {
    return (bit_width(type) + 7) / 8;
}

}  // namespace claimgate
