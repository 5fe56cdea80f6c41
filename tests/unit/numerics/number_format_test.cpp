#include "tensor/number_format.hpp"

#include <gtest/gtest.h>

#include "numerics/compare/markers.hpp"

namespace claimgate::numerics {
namespace {

using enum DataType;

constexpr std::array small_floats{Half,        BFloat16, Fp8E4M3, Fp8E5M2, Fp8E4M3Fnuz,
                                  Fp8E5M2Fnuz, Fp6E2M3,  Fp6E3M2, Fp4E2M1};

double value_of(DataType type, std::uint64_t code) {
    double value = 0;
    decode(type, reinterpret_cast<const std::byte*>(&code), 1, {&value, 1});
    return value;
}

std::uint64_t code_of(DataType type, double value) {
    std::uint64_t code = 0;
    encode(type, {&value, 1}, reinterpret_cast<std::byte*>(&code), 1);
    return code;
}

TEST(NumberFormat, EveryCodeSurvivesARoundTrip) {
    for (const DataType type : {Half, BFloat16, Fp8E4M3, Fp8E5M2, Fp8E4M3Fnuz, Fp8E5M2Fnuz, Fp8E8M0, Fp6E2M3,
                                Fp6E3M2, Fp4E2M1, Int8, UInt8, Int4}) {
        for (std::uint64_t code = 0; code < 1U << bit_width(type); ++code) {
            const double value = value_of(type, code);
            if (std::isnan(value)) {
                ASSERT_TRUE(std::isnan(value_of(type, code_of(type, value)))) << data_types[type] << code;
            } else if (type != Fp8E5M2 || std::isfinite(value)) {
                ASSERT_EQ(code_of(type, value), code) << data_types[type];
            }
        }
    }
}

// Codes rise by one step from zero, and the step doubles with each exponent after the first.
TEST(NumberFormat, EveryCodeHasThePublishedValue) {
    struct Published {
        DataType type;
        int mantissa_bits;
        double least, largest;
        int nans, infinities;
    };
    for (const Published& published : {Published{Half, 10, 0x1p-24, 65504, 2046, 2},
                                       {BFloat16, 7, 0x1p-133, 0x1.fep127, 254, 2},
                                       {Fp8E4M3, 3, 0x1p-9, 448, 2, 0},
                                       {Fp8E5M2, 2, 0x1p-16, 57344, 6, 2},
                                       {Fp8E4M3Fnuz, 3, 0x1p-10, 240, 1, 0},
                                       {Fp8E5M2Fnuz, 2, 0x1p-17, 57344, 1, 0},
                                       {Fp6E2M3, 3, 0.125, 7.5, 0, 0},
                                       {Fp6E3M2, 2, 0.0625, 28, 0, 0},
                                       {Fp4E2M1, 1, 0.5, 6, 0, 0}}) {
        const DataType type = published.type;
        SCOPED_TRACE(data_types[type]);
        const std::uint64_t sign = 1U << (bit_width(type) - 1);
        double expected = 0;
        for (std::uint64_t code = 0; expected <= published.largest; ++code) {
            ASSERT_EQ(value_of(type, code), expected);
            ASSERT_TRUE(code == 0 || value_of(type, sign | code) == -expected);
            expected += std::ldexp(published.least,
                                   std::max(static_cast<int>(code >> published.mantissa_bits) - 1, 0));
        }
        int nans = 0;
        int infinities = 0;
        for (std::uint64_t code = 0; code < 2 * sign; ++code) {
            nans += static_cast<int>(std::isnan(value_of(type, code)));
            infinities += static_cast<int>(std::isinf(value_of(type, code)));
        }
        EXPECT_EQ(nans, published.nans);
        EXPECT_EQ(infinities, published.infinities);
        EXPECT_EQ(format_of(type).largest, published.largest);
    }
}

TEST(NumberFormat, BetweenEveryTwoCodesRoundsToNearestAndTiesToEven) {
    for (const DataType type : small_floats) {
        SCOPED_TRACE(data_types[type]);
        for (std::uint64_t code = 0; value_of(type, code) < format_of(type).largest; ++code) {
            const double low = value_of(type, code);
            const double high = value_of(type, code + 1);
            const double middle = (low + high) / 2;
            ASSERT_EQ(code_of(type, std::nextafter(middle, 0)), code);
            ASSERT_EQ(code_of(type, middle), code + code % 2);
            ASSERT_EQ(code_of(type, std::nextafter(middle, infinity)), code + 1);
            ASSERT_EQ(round_to(type, -middle), code % 2 == 0 ? -low : -high);
            ASSERT_EQ(round_up_to(type, low), low);
            ASSERT_EQ(round_up_to(type, std::nextafter(low, infinity)), high);
        }
    }
}

TEST(NumberFormat, WideTypesOverflowAndNarrowOnesSaturate) {
    EXPECT_EQ(round_to(Half, 65519.9), 65504);
    EXPECT_EQ(round_to(Half, 65520), infinity);
    EXPECT_EQ(round_to(BFloat16, -1e300), -infinity);
    EXPECT_EQ(round_to(Fp8E5M2, infinity), 57344);
    EXPECT_EQ(round_to(Fp8E4M3, -1000), -448);
    EXPECT_EQ(round_to(Int8, 1000), 127);
    EXPECT_EQ(round_to(UInt8, -3), 0);
    EXPECT_EQ(value_of(Int64, code_of(Int64, -1e30)), -0x1p63);
    EXPECT_EQ(code_of(Fp4E2M1, std::nan("")), 0);
    EXPECT_EQ(code_of(Fp8E4M3Fnuz, -1e-9), 0);
}

TEST(NumberFormat, E8M0IsAPowerOfTwoThatRoundsDown) {
    EXPECT_EQ(value_of(Fp8E8M0, 127), 1);
    EXPECT_EQ(code_of(Fp8E8M0, 3.99), 128);
    EXPECT_EQ(code_of(Fp8E8M0, -5), 0);
    EXPECT_EQ(round_up_to(Fp8E8M0, 2.01), 4);
}

TEST(Markers, AreANanOrTheEndsOfTheType) {
    for (std::size_t i = 1; i < data_types.words.size(); ++i) {
        const auto type = static_cast<DataType>(i);
        const auto marked_with = [&](Marker marker) {
            std::uint64_t bits = 0;
            mark_unwritten(type, marker,
                           std::as_writable_bytes(std::span(&bits, 1)).first(element_size(type)));
            return value_of(type, bits);
        };
        if (has_spare_nan(type)) {
            EXPECT_TRUE(std::isnan(marked_with(Marker::Lowest))) << data_types[type];
        } else {
            EXPECT_EQ(marked_with(Marker::Lowest), format_of(type).lowest) << data_types[type];
            EXPECT_EQ(marked_with(Marker::Largest), format_of(type).largest) << data_types[type];
        }
    }
}

}  // namespace
}  // namespace claimgate::numerics
