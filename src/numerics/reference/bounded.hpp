#pragma once

#include <algorithm>
#include <cmath>

#include "tensor/array.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::numerics {

// A number in a formula. Its operators are exact: they carry along the error of their operands, and leave
// rounding to Arithmetic, which charges it to the magnitude. That covers every way in which a kernel may
// multiply the formula out, such as x * a + b for (x - mean) * r * scale + bias.
struct Bounded {
    double value = 0;
    double error = 0;
    double magnitude = std::abs(value);  // What the formula gives if nothing in it cancels.
};

// An element of which nothing is known.
inline constexpr Bounded unknown{std::numeric_limits<double>::quiet_NaN(), infinity, infinity};

inline Bounded operator+(const Bounded& a, const Bounded& b) {
    return {a.value + b.value, a.error + b.error, a.magnitude + b.magnitude};
}

inline Bounded operator-(const Bounded& a, const Bounded& b) {
    return {a.value - b.value, a.error + b.error, a.magnitude + b.magnitude};
}

inline Bounded operator*(const Bounded& a, const Bounded& b) {
    return {a.value * b.value, std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error,
            a.magnitude * b.magnitude};
}

inline Bounded operator*(const Bounded& a, double factor) {
    return {a.value * factor, a.error * std::abs(factor), a.magnitude * std::abs(factor)};
}

inline Bounded operator/(const Bounded& a, double divisor) {
    return {a.value / divisor, a.error / std::abs(divisor), a.magnitude / std::abs(divisor)};
}

inline Bounded& operator+=(Bounded& a, const Bounded& b) {
    return a = a + b;
}

// A function that only rises or only falls between value - error and value + error.
template <class Function>
Bounded monotonic(const Bounded& x, Function function) {
    const double value = function(x.value);
    if (x.error == 0) {
        return {value};
    }
    const double below = std::abs(function(x.value - x.error) - value);
    const double above = std::abs(function(x.value + x.error) - value);
    return {value, std::isnan(below + above) ? infinity : std::max(below, above)};
}

// The largest of some numbers. Any whose bound reaches the others may be the one that a kernel picks.
class Maximum {
public:
    void add(const Bounded& x) {
        const bool is_known = x.error < infinity;
        has_nan_ = has_nan_ || std::isnan(x.value);
        value_ = std::max(value_, x.value);
        at_least_ = std::max(at_least_, x.value - x.error);
        at_most_ = is_known ? std::max(at_most_, x.value + x.error) : infinity;
    }

    bool may_be(const Bounded& x) const { return !(x.value + x.error < at_least_); }

    Bounded result() const {
        if (has_nan_) {
            return {unknown.value, 0};
        }
        return {value_, at_least_ == at_most_ ? 0 : std::max(at_most_ - value_, value_ - at_least_)};
    }

private:
    double value_ = -infinity;
    double at_least_ = -infinity;
    double at_most_ = -infinity;
    bool has_nan_ = false;
};

inline Bounded element(const Array& array, std::int64_t offset) {
    return {array.values[offset], array.error(offset)};
}

inline void set_element(Array& array, std::int64_t offset, const Bounded& number) {
    array.values[offset] = number.value;
    array.errors[offset] = number.error;
}

}  // namespace claimgate::numerics
