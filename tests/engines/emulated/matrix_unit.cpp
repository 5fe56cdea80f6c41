#include "emulated/matrix_unit.hpp"

#include <array>
#include <numeric>

#include "base/error.hpp"

namespace claimgate::emulated {
namespace {

using Terms = std::span<const double>;

double to_float(double value) {
    return static_cast<float>(value);
}

// The power of two that a number's exponent field stands for. A zero takes no part in aligning.
double exponent_of(double value, double smallest_normal) {
    return value == 0 ? 0 : std::max(binade(value), smallest_normal);
}

// A product's exponent is the sum of its operands', so its significand reaches up to 4.
double largest_exponent(Terms a, Terms b, double smallest_normal) {
    double largest = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        largest = std::max(largest, exponent_of(a[i], smallest_normal) * exponent_of(b[i], smallest_normal));
    }
    return largest;
}

// For a value of fewer than 2^63 steps.
double cut(double value, double step) {
    return static_cast<double>(static_cast<std::int64_t>(value / step)) * step;
}

double sum_of_cut_products(Terms a, Terms b, double step) {
    double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
        sum += cut(a[i] * b[i], step);
    }
    return sum;
}

double add_pairwise(Terms a, Terms b, double sum, double smallest_normal) {
    const auto flushed = [](double value, double limit) { return std::abs(value) < limit ? 0 : value; };
    const auto rounded = [&](double value) {
        return flushed(to_float(value), format_of(DataType::Float).smallest_normal);
    };
    std::array<double, 4> products{};
    for (std::size_t i = 0; i < a.size(); ++i) {
        products.at(i) = rounded(flushed(a[i], smallest_normal) * flushed(b[i], smallest_normal));
    }
    return rounded(sum + rounded(rounded(products[0] + products[1]) + rounded(products[2] + products[3])));
}

double add_block(const MatrixUnit& unit, Terms a, Terms b, double sum) {
    using enum MatrixUnit::Kind;
    const double smallest_normal = format_of(unit.operands).smallest_normal;
    if (unit.kind == Pairwise) {
        return add_pairwise(a, b, sum, smallest_normal);
    }
    const double of_products = largest_exponent(a, b, smallest_normal);
    const double of_all = std::max(of_products, exponent_of(sum, format_of(DataType::Float).smallest_normal));
    const double exact = std::inner_product(a.begin(), a.end(), b.begin(), sum);
    if (of_products == 0 || !std::isfinite(exact)) {
        return to_float(exact);
    }
    const double step = std::ldexp(of_all, -unit.fraction_bits);
    if (unit.kind == CutTowardZero) {
        const int result_bits = std::min(unit.fraction_bits + 1, format_of(DataType::Float).precision);
        return to_float(truncated(cut(sum, step) + sum_of_cut_products(a, b, step), result_bits));
    }
    // The products are added by themselves, and keep more bits than the sum when the two are joined.
    constexpr int joined_bits = 31;
    const double fine_step = std::ldexp(of_all, -joined_bits);
    const double products = sum_of_cut_products(a, b, std::ldexp(of_products, -unit.fraction_bits));
    return to_float(std::floor(products / fine_step) * fine_step + std::floor(sum / step) * step);
}

}  // namespace

MatrixUnit MatrixUnit::of(std::string_view arch, DataType operands) {
    using enum Kind;
    const bool is_fp8 = bit_width(operands) == 8;
    const auto unit = [&](Kind kind, std::size_t block_of_halves, int bits) {
        return MatrixUnit{kind, block_of_halves * 2 / element_size(operands), bits, operands};
    };
    if (arch == "sm_70" || arch == "gfx90a") {
        const bool has_unit = arch == "sm_70" ? operands == DataType::Half : has_16_bits(operands);
        return has_unit ? unit(arch == "sm_70" ? CutTowardZero : Pairwise, 4, 23) : MatrixUnit();
    }
    if (arch == "sm_80" || arch == "sm_89") {
        return unit(CutTowardZero, 8, is_fp8 && arch == "sm_89" ? 13 : 24);
    }
    if (arch == "sm_90" || arch == "sm_100") {
        return unit(CutTowardZero, 16, is_fp8 && arch == "sm_90" ? 13 : 25);
    }
    if (arch == "gfx942") {
        return unit(CutAndRoundDown, 8, 24);
    }
    if (arch == "cpu") {
        return {};
    }
    throw Error(sformat("{} is not emulated", arch));
}

double MatrixUnit::add_products(Terms a, Terms b, double sum) const {
    for (std::size_t first = 0; first < a.size(); first += block) {
        const std::size_t count = std::min(block, a.size() - first);
        sum = kind == Kind::FusedMultiplyAdd
                  ? to_float(sum + a[first] * b[first])
                  : add_block(*this, a.subspan(first, count), b.subspan(first, count), sum);
    }
    return sum;
}

double truncated(double value, int bits) {
    const int dropped = std::numeric_limits<double>::digits - bits;
    return std::isfinite(value)
               ? std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) >> dropped << dropped)
               : value;
}

}  // namespace claimgate::emulated
