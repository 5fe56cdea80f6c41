#include "numerics/reference/arithmetic.hpp"

#include <array>

#include "tensor/vectorized.hpp"

namespace claimgate::numerics {
namespace {

// An error that is uniform within its limit has a standard deviation of 0.58 limits, and a limit is on
// average 0.7 of the one that we charge. So this is some seven standard deviations.
constexpr double confidence = 3;

constexpr double function_ulps = 16;
// NVIDIA's tanh.approx is off by up to 1.1e-5, and a cubic polynomial for exp2 by about 1e-4.
constexpr double coarse_function_error = 0x1p-16;
constexpr double approximate_function_error = 0x1p-13;

// For types of a few bits, and integers: exactly the results that rounding can give.
Bounded stored_coarsely(const Bounded& x, const Tensor& tensor, const NumberFormat& format) {
    const bool is_in_range = x.value >= format.lowest && x.value <= format.largest;
    if (!is_floating(tensor.type) && x.error == 0 && is_in_range &&
        x.value == static_cast<double>(static_cast<std::int64_t>(x.value))) {
        return x;
    }
    double low = x.value - x.error;
    double high = x.value + x.error;
    if (tensor.type == DataType::Boolean) {
        const bool is_certain = x.error == 0 || low > 0 || high < 0;
        return {round_to(tensor.type, x.value), is_certain ? 0.0 : 1.0};
    }
    if (tensor.rounds_to_nearest) {  // A tie may go either way.
        low = std::nextafter(low, -infinity);
        high = std::nextafter(high, infinity);
    } else if (!is_floating(tensor.type)) {  // Some kernels truncate, and some round.
        low = std::min(low, std::trunc(low));
        high = std::max(high, std::trunc(high));
    }
    const double value = tensor.is_virtual ? x.value : round_to(tensor.type, x.value);
    const double reach = std::max(value - round_to(tensor.type, low), round_to(tensor.type, high) - value);
    // Far past saturation, that difference is itself rounded, and must not fall short.
    return {value, tensor.is_virtual ? std::max(reach * (1 + 0x1p-50), x.error) : reach};
}

Bounded stored_finely(const Bounded& x, const Tensor& tensor, const NumberFormat& format) {
    if (x.error == 0 && round_to(tensor.type, x.value) == x.value) {
        // Flushing to zero is allowed even so.
        return {x.value, std::abs(x.value) < format.smallest_normal ? std::abs(x.value) : 0};
    }
    const double reach = std::abs(x.value) + x.error;
    if (std::isinf(round_to(tensor.type, reach))) {
        const bool is_certain = !tensor.is_virtual && x.error < std::abs(x.value) &&
                                std::isinf(round_to(tensor.type, std::abs(x.value) - x.error));
        return is_certain ? Bounded{std::copysign(infinity, x.value)} : Bounded{x.value, infinity};
    }
    const bool may_flush = std::abs(x.value) - x.error < format.smallest_normal;
    return {x.value, std::max(x.error + format.half_spacing(reach), may_flush ? std::abs(x.value) : 0)};
}

Bounded stored(const Bounded& x, const Tensor& tensor, const NumberFormat& format,
               const std::function<bool()>& trusts_non_finite) {
    if (!std::isfinite(x.value)) {
        // Formulas leave NaN as the error of what is not finite, and infinity where they cannot tell.
        const bool is_certain = x.error != infinity && !format.saturates && trusts_non_finite();
        return is_certain ? Bounded{x.value, 0} : unknown;
    }
    const bool may_wrap =
        tensor.is_virtual && is_wide_integer(tensor.type) && std::abs(x.value) + x.error > format.largest;
    if (!(x.error < infinity) || may_wrap) {
        return {x.value, infinity};
    }
    return format.saturates ? stored_coarsely(x, tensor, format) : stored_finely(x, tensor, format);
}

// Widens the errors of the elements for which stored() comes down to half a step, or to nothing. Flags the
// others, and says whether there are any.
bool store_usual_elements(std::span<const double> values, double* errors, std::int64_t* is_left,
                          const NumberFormat& format, bool is_virtual) {
    return vectorized([=] {
        std::int64_t any = 0;
        for (std::size_t i = 0; i < values.size(); ++i) {
            const double magnitude = std::abs(values[i]);
            const double error = errors[i];
            const bool is_normal =
                both(magnitude - error >= format.smallest_normal, magnitude + error <= format.largest);
            // Half a step admits no other number, except below a power of two, which is stored exactly.
            const bool is_exact =
                both(both(error == 0, magnitude == binade(magnitude)), either(is_normal, magnitude == 0));
            const bool is_rounded = both(both(is_normal, !is_exact), either(error > 0, !is_virtual));
            errors[i] = error + (is_rounded ? format.half_spacing(magnitude + error) : 0);
            is_left[i] = either(is_exact, is_rounded) ? 0 : 1;
            any |= is_left[i];
        }
        return any != 0;
    });
}

// Truncating loses up to half a step more than rounding, and never overflows.
void allow_for_truncation(Array& array, const Tensor& tensor, const NumberFormat& format) {
    for (std::int64_t i = 0; i < array.size(); ++i) {
        const Bounded x = element(array, i);
        if (std::isfinite(x.value) && (x.error > 0 || round_to(tensor.type, x.value) != x.value)) {
            const bool may_overflow = !format.saturates && x.magnitude > format.largest;
            array.errors[i] += may_overflow ? infinity : format.half_spacing(x.magnitude + x.error);
        }
    }
}

}  // namespace

Distribution Distribution::of(std::vector<double> sample) {
    for (double& number : sample) {
        number = std::abs(number);
    }
    // Zeros are added exactly.
    std::erase_if(sample, [](double magnitude) { return magnitude == 0 || !std::isfinite(magnitude); });
    std::ranges::sort(sample);
    Distribution distribution{.repeats = 1, .spread = 0};
    if (sample.size() < 2) {
        return distribution;
    }
    double equal_pairs = 0;
    double streak = 0;
    double sum = 0;
    double squares = 0;
    for (std::size_t i = 0; i < sample.size(); ++i) {
        // Computed numbers that differ only past float's last bit are equal in a kernel.
        streak = i > 0 && sample[i] - sample[i - 1] < 0x1p-24 * sample[i] ? streak + 1 : 0;
        equal_pairs += streak;
        const double relative = sample[i] / sample.back();
        sum += relative;
        squares += relative * relative;
    }
    const auto count = static_cast<double>(sample.size());
    distribution.repeats = 2 * equal_pairs / (count * (count - 1));
    distribution.spread = std::sqrt(std::max(0.0, count * squares / (sum * sum) - 1));
    return distribution;
}

Distribution Distribution::times(const Distribution& other) const {
    return {repeats * other.repeats, std::hypot(spread, other.spread, spread * other.spread),
            integral && other.integral};
}

Distribution Distribution::squared() const {
    return {repeats, times(*this).spread, integral};
}

double scatter_factor(std::int64_t count, double repeats) {
    return confidence * std::sqrt(1 + static_cast<double>(count) * repeats);
}

Arithmetic::Arithmetic(DataType compute_type, bool exact_sums, double largest, const Shortcuts& allowed)
    : shortcuts(allowed),
      type_(is_floating(compute_type) ? compute_type : DataType::Float),
      exact_sums_(exact_sums),
      is_integer_(!is_floating(compute_type)) {
    const NumberFormat& format = format_of(type_);
    const NumberFormat& at_least_float = format_of(type_ == DataType::Double ? type_ : DataType::Float);
    // In double, the reference rounds as much as the kernel does.
    roundoff_ = format.roundoff * (type_ == DataType::Double ? 2 : 1);
    function_error_ = std::max(2 * function_ulps * at_least_float.roundoff, 4 * roundoff_);
    function_error_ = std::max({function_error_, allowed.has_coarse_function ? coarse_function_error : 0,
                                allowed.approximates_functions ? approximate_function_error : 0});
    step_roundoff_ = step_roundoff(allowed.result_type);
    underflow_ = std::max(at_least_float.smallest_normal, format.half_spacing(0));
    largest_ = is_integer_
                   ? std::min(format_of(compute_type).largest, 1 / format_of(DataType::Double).roundoff)
                   : format.largest;
    largest_ = std::min(largest_, largest);
    integer_limit_ = is_integer_ ? 2 * largest_ : 1 / format.roundoff;
}

Bounded Arithmetic::out_of_range(const Bounded& formula) const {
    const bool is_lost_on_the_way = std::isfinite(formula.value) && std::isfinite(formula.magnitude);
    // A finite result of an infinite operand, as of 1/x, has no rounding to speak of.
    return {formula.value,
            is_lost_on_the_way ? infinity : formula.error + (std::isfinite(formula.value) ? underflow_ : 0)};
}

bool Arithmetic::is_exact_integer(const Bounded& result) const {
    return is_integer_ && result.error == 0 && std::abs(result.value) <= largest_ &&
           result.value == std::floor(result.value);
}

Bounded Arithmetic::rounded_once(const Bounded& result) const {
    const bool is_exact =
        is_exact_integer(result) || (!is_integer_ && result.error == 0 && type_ != DataType::Double &&
                                     round_to(type_, result.value) == result.value);
    return is_exact ? result : rounded({result.value, result.error}, 1);
}

Summation Arithmetic::summation(std::int64_t terms, const Distribution& distribution) const {
    const auto all = static_cast<double>(terms);
    terms = std::min(terms, longest_running_sum);
    const auto count = static_cast<double>(terms);
    // The last bit of a partial sum, relative to a term. Terms that differ by less all round alike, and
    // terms that are smaller are all lost.
    const double grain = count * roundoff_;
    const double bias =
        distribution.spread < 4 * grain ? count : count * std::sqrt(grain) * distribution.spread / 8;
    return {
        .roundings = std::min(count, std::sqrt(count) * scatter_factor(terms, distribution.repeats) + bias),
        .roundoff = roundoff_,
        .underflow = all * underflow_,
        // Half is left for an addend that a fused kernel starts from.
        .exact_up_to = exact_sums_ && distribution.integral ? integer_limit_ / 2 : 0,
        .overflows_past = largest_,
        .usual_norm = std::hypot(1.0, distribution.spread) / std::sqrt(std::max(all, 1.0)),
        .is_usual = shortcuts.has_usual_sums};
}

void allow_for_storage(Array& array, const Tensor& tensor, bool may_truncate,
                       const std::function<bool()>& trusts_non_finite) {
    const NumberFormat& format = format_of(tensor.type);
    if (may_truncate && is_narrower_than_float(tensor.type)) {
        allow_for_truncation(array, tensor, format);
    }
    std::array<std::int64_t, 256> is_left;
    is_left.fill(1);
    array.has_unbounded = false;
    for (std::int64_t first = 0; first < array.size(); first += std::ssize(is_left)) {
        const std::span values(&array.values[first],
                               std::min<std::int64_t>(std::ssize(is_left), array.size() - first));
        if (!format.saturates &&
            !store_usual_elements(values, &array.errors[first], is_left.data(), format, tensor.is_virtual)) {
            continue;
        }
        for (std::int64_t i = first; i < first + std::ssize(values); ++i) {
            if (is_left[i - first] != 0) {
                set_element(array, i, stored(element(array, i), tensor, format, trusts_non_finite));
                array.has_unbounded = array.has_unbounded || array.errors[i] == infinity;
            }
        }
    }
}

}  // namespace claimgate::numerics
