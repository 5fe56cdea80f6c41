#include "tensor/number_format.hpp"

#include <array>
#include <cstring>
#include <vector>

#include "tensor/vectorized.hpp"

namespace claimgate {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor files are little-endian");

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

// A floating-point type with a sign, subnormals and at most 16 bits.
struct SmallFloat {
    enum class Specials {
        Ieee,            // The top exponent is for infinity and NaN.
        TopCodeIsNan,    // No infinity.
        MinusZeroIsNan,  // No infinity, and one zero.
        None,
    };
    int exponent_bits;
    int mantissa_bits;
    int bias;
    Specials specials;

    std::uint32_t sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }
    std::uint32_t top_exponent() const { return sign_bit() - (1U << mantissa_bits); }

    std::uint32_t largest_code() const {
        return specials == Specials::Ieee ? top_exponent() - 1
                                          : sign_bit() - (specials == Specials::TopCodeIsNan ? 2 : 1);
    }

    std::uint32_t nan_code() const {
        if (specials == Specials::None) {
            return 0;
        }
        return specials == Specials::MinusZeroIsNan ? sign_bit() : sign_bit() - 1;
    }

    double value_of(std::uint32_t code) const {
        const double sign = (code & sign_bit()) != 0 ? -1 : 1;
        const std::uint32_t rest = code & (sign_bit() - 1);
        if (specials == Specials::MinusZeroIsNan && code == sign_bit()) {
            return nan;
        }
        if (rest > largest_code()) {
            return specials == Specials::Ieee && rest == top_exponent() ? sign * infinity : nan;
        }
        const auto exponent = static_cast<int>(rest >> mantissa_bits);
        const std::uint32_t implied = exponent > 0 ? 1U << mantissa_bits : 0;
        const std::uint32_t significand = implied | (rest & ((1U << mantissa_bits) - 1));
        return sign * std::ldexp(significand, std::max(exponent, 1) - bias - mantissa_bits);
    }

    // Of a value that the type holds. It has no branch, so that a loop of it is vectorized.
    std::uint32_t code_of(double value, const NumberFormat& format) const {
        const double magnitude = std::abs(value);
        // Raised by the smallest normal number, a subnormal has its code in the leading bits of its mantissa.
        const bool is_subnormal = magnitude < format.smallest_normal;
        const auto bits =
            std::bit_cast<std::uint64_t>(magnitude + (is_subnormal ? format.smallest_normal : 0));
        const std::uint64_t finite =
            (bits >> (52 - mantissa_bits)) -
            (static_cast<std::uint64_t>(1023 - bias + (is_subnormal ? 1 : 0)) << mantissa_bits);
        const std::uint64_t rest = magnitude == infinity ? top_exponent() : finite;
        const bool has_sign = both(std::bit_cast<std::int64_t>(value) < 0,
                                   either(magnitude != 0, specials != Specials::MinusZeroIsNan));
        return static_cast<std::uint32_t>(std::isnan(value) ? nan_code()
                                                            : rest | (has_sign ? sign_bit() : 0));
    }
};

std::optional<SmallFloat> small_float(DataType type) {
    using enum SmallFloat::Specials;
    switch (type) {
    case DataType::Half:
        return SmallFloat{5, 10, 15, Ieee};
    case DataType::BFloat16:
        return SmallFloat{8, 7, 127, Ieee};
    case DataType::Fp8E4M3:
        return SmallFloat{4, 3, 7, TopCodeIsNan};
    case DataType::Fp8E5M2:
        return SmallFloat{5, 2, 15, Ieee};
    case DataType::Fp8E4M3Fnuz:
        return SmallFloat{4, 3, 8, MinusZeroIsNan};
    case DataType::Fp8E5M2Fnuz:
        return SmallFloat{5, 2, 16, MinusZeroIsNan};
    case DataType::Fp6E2M3:
        return SmallFloat{2, 3, 1, None};
    case DataType::Fp6E3M2:
        return SmallFloat{3, 2, 3, None};
    case DataType::Fp4E2M1:
        return SmallFloat{2, 1, 1, None};
    default:
        return std::nullopt;
    }
}

NumberFormat floating_format(int precision, double smallest_normal, double largest, bool saturates) {
    return {precision, std::ldexp(1, -precision), smallest_normal, -largest, largest, saturates};
}

template <class Native>
NumberFormat native_format() {
    using Limits = std::numeric_limits<Native>;
    return floating_format(Limits::digits, Limits::min(), Limits::max(), false);
}

NumberFormat integer_format(int precision, bool is_signed) {
    const double limit = std::ldexp(1, precision);
    return {.precision = precision,
            .lowest = is_signed ? -limit : 0,
            .largest = std::floor(std::nextafter(limit, 0))};
}

NumberFormat describe_format(DataType type) {
    if (const auto small = small_float(type)) {
        return floating_format(small->mantissa_bits + 1, std::ldexp(1, 1 - small->bias),
                               small->value_of(small->largest_code()), bit_width(type) < 16);
    }
    switch (type) {
    case DataType::Double:
        return native_format<double>();
    case DataType::Float:
        return native_format<float>();
    case DataType::Fp8E8M0:
        return {1, 0.5, 0x1p-127, 0x1p-127, 0x1p127};
    case DataType::UInt8:
        return integer_format(8, false);
    case DataType::Boolean:
        return integer_format(1, false);
    default:
        return integer_format(bit_width(type) - 1, true);
    }
}

double round_small_float(const NumberFormat& format, double value) {
    const double magnitude = std::min(std::abs(value), 2 * format.largest);
    // In a sum this large, the last bit of a double is worth one step of the narrow type.
    const double shifter = format.half_spacing(magnitude) * 0x1p53;
    const double rounded = (magnitude + shifter) - shifter;
    const double overflow = format.saturates ? format.largest : infinity;
    return std::copysign(rounded > format.largest ? overflow : rounded, value);
}

double value_of_code(DataType type, std::uint32_t code) {
    if (const auto small = small_float(type)) {
        return small->value_of(code);
    }
    switch (type) {
    case DataType::Fp8E8M0:
        return code == 0xff ? nan : std::ldexp(1, static_cast<int>(code) - 127);
    case DataType::Int8:
        return static_cast<std::int8_t>(code);
    case DataType::Int4:
        return static_cast<int>((code & 0xf) ^ 8) - 8;
    default:
        return code;
    }
}

// What each code means, for a type of one or two bytes. A float holds them all.
const std::vector<float>& code_table(DataType type) {
    static const auto tables = [] {
        std::array<std::vector<float>, data_types.words.size()> all;
        for (std::size_t i = 0; i < all.size(); ++i) {
            const auto each = static_cast<DataType>(i);
            all[i].resize(element_size(each) <= 2 ? 1U << (8 * element_size(each)) : 0);
            for (std::uint32_t code = 0; code < all[i].size(); ++code) {
                all[i][code] = static_cast<float>(value_of_code(each, code));
            }
        }
        return all;
    }();
    return tables[static_cast<std::size_t>(type)];
}

template <class Stored, class Convert>
void load(const std::byte* first, std::int64_t step, std::span<double> values, Convert convert) {
    const auto every = [=](std::int64_t distance) {
        for (std::int64_t i = 0; i < std::ssize(values); ++i) {
            Stored stored;
            std::memcpy(&stored, first + i * distance * sizeof(Stored), sizeof(Stored));
            values[i] = static_cast<double>(convert(stored));
        }
    };
    return step == 1 ? vectorized([=] { every(1); }) : every(step);
}

template <class Stored, class Convert>
void store(std::span<const double> values, std::byte* first, std::int64_t step, Convert convert) {
    const auto every = [=](std::int64_t distance) {
        for (std::int64_t i = 0; i < std::ssize(values); ++i) {
            const auto stored = static_cast<Stored>(convert(values[i]));
            std::memcpy(first + i * distance * sizeof(Stored), &stored, sizeof(Stored));
        }
    };
    return step == 1 ? vectorized([=] { every(1); }) : every(step);
}

constexpr auto unchanged = [](auto value) { return value; };

}  // namespace

const NumberFormat& format_of(DataType type) {
    static const auto formats = [] {
        std::array<NumberFormat, data_types.words.size()> all;
        for (std::size_t i = 0; i < all.size(); ++i) {
            all[i] = describe_format(static_cast<DataType>(i));
        }
        return all;
    }();
    return formats[static_cast<std::size_t>(type)];
}

double round_to(DataType type, double value) {
    switch (type) {
    case DataType::Double:
        return value;
    case DataType::Float:
        return static_cast<float>(value);
    case DataType::Boolean:
        return value != 0 ? 1 : 0;
    default:
        break;
    }
    const NumberFormat& format = format_of(type);
    if (type == DataType::Fp8E8M0) {
        return std::isnan(value) ? value : binade(std::clamp(value, format.lowest, format.largest));
    }
    if (is_floating(type)) {
        return round_small_float(format, value);
    }
    return std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), format.lowest, format.largest);
}

double round_up_to(DataType type, double value) {
    const NumberFormat& format = format_of(type);
    const double spacing = is_floating(type) ? 2 * format.half_spacing(value) : 1;
    return std::clamp(std::ceil(value / spacing) * spacing, format.lowest, format.largest);
}

void decode(DataType type, const std::byte* first, std::int64_t step, std::span<double> values) {
    switch (type) {
    case DataType::Double:
        return load<double>(first, step, values, unchanged);
    case DataType::Float:
        return load<float>(first, step, values, unchanged);
    case DataType::Int32:
        return load<std::int32_t>(first, step, values, unchanged);
    case DataType::Int64:
        return load<std::int64_t>(first, step, values, unchanged);
    default:
        const auto look_up = [table = code_table(type).data()](std::uint32_t code) { return table[code]; };
        return element_size(type) == 2 ? load<std::uint16_t>(first, step, values, look_up)
                                       : load<std::uint8_t>(first, step, values, look_up);
    }
}

void encode(DataType type, std::span<const double> values, std::byte* first, std::int64_t step) {
    if (const auto small = small_float(type)) {
        const auto code = [small = *small, format = format_of(type)](double value) {
            return small.code_of(round_small_float(format, value), format);
        };
        return element_size(type) == 2 ? store<std::uint16_t>(values, first, step, code)
                                       : store<std::uint8_t>(values, first, step, code);
    }
    const auto integer = [&](double value) { return static_cast<std::int64_t>(round_to(type, value)); };
    switch (type) {
    case DataType::Double:
        return store<double>(values, first, step, unchanged);
    case DataType::Float:
        return store<float>(values, first, step, unchanged);
    case DataType::Int32:
        return store<std::int32_t>(values, first, step, integer);
    case DataType::Int64:
        return store<std::int64_t>(values, first, step, integer);
    case DataType::Fp8E8M0:
        return store<std::uint8_t>(values, first, step, [&](double value) {
            return std::isnan(value) ? 0xff : std::ilogb(round_to(type, value)) + 127;
        });
    default:
        return store<std::uint8_t>(
            values, first, step, [&](double value) { return integer(value) & ((1 << bit_width(type)) - 1); });
    }
}

}  // namespace claimgate
