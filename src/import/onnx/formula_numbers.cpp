#include "import/onnx/formula_numbers.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tensor/number_format.hpp"

namespace claimgate::importing {

FormulaNumbers::FormulaNumbers()
    // The last four are GELU's, in its three usual forms.
    : magnitudes_{0,
                  1.0 / 6,
                  255,
                  1.0 / 255,
                  std::numbers::pi,
                  2 * std::numbers::pi,
                  std::numbers::sqrt2,
                  std::numbers::sqrt2 / 2,
                  std::sqrt(2 / std::numbers::pi),
                  0.044715,
                  1.702} {
    constexpr int largest_small_integer = 16;
    constexpr int largest_exponent = 38;
    for (int n = 1; n <= largest_small_integer; ++n) {
        magnitudes_.insert(n);
    }
    for (int exponent = -largest_exponent; exponent <= largest_exponent; ++exponent) {
        magnitudes_.insert({std::pow(10, exponent), std::ldexp(1, exponent)});
    }
}

void FormulaNumbers::add_extent(std::int64_t extent) {
    for (const double power : {1.0, -1.0, 0.5, -0.5, -0.25}) {
        magnitudes_.insert(std::pow(static_cast<double>(std::max<std::int64_t>(extent, 1)), power));
    }
}

bool FormulaNumbers::contains(double number, DataType type) const {
    const double magnitude = std::abs(number);
    const NumberFormat& format = format_of(type);
    // Masks and open bounds are written as infinity, or as the end of their type.
    if (!(magnitude < std::min<double>(format.largest, std::numeric_limits<float>::max()))) {
        return true;
    }
    // An exporter may have worked a float out in float, which leaves it a step off.
    const double slack =
        is_floating(type) ? std::max(format.half_spacing(magnitude), magnitude * 0x1p-23) : 0;
    const auto nearest = magnitudes_.lower_bound(magnitude - slack);
    return nearest != magnitudes_.end() && *nearest <= magnitude + slack;
}

}  // namespace claimgate::importing
