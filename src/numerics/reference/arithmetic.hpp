#pragma once

#include <cstdint>
#include <functional>

#include "numerics/reference/bounded.hpp"
#include "tensor/vectorized.hpp"

// The error model: what rounding in a correct kernel can do. docs/error-model.md gives the reasoning.
namespace claimgate::numerics {

// What decides whether the roundings in a sum of these numbers cancel or pile up.
struct Distribution {
    double repeats = 0;     // The chance that two magnitudes are equal, and so round the same way.
    double spread = 1;      // The standard deviation of the magnitudes, over their mean.
    bool integral = false;  // Whether all are integers.

    // Sets `repeats` and `spread` from a sample.
    static Distribution of(std::vector<double> sample);
    // The distributions of the products of these numbers with others, and of their squares.
    Distribution times(const Distribution& other) const;
    Distribution squared() const;
};

// Errors that are independent but for repeats total at most this many times the 2-norm of their limits.
double scatter_factor(std::int64_t count, double repeats);

// A running sum in float stalls at 2^24 terms, and is poor long before. So a longer sum than this must be
// taken in parts, and is charged as one of them is.
inline constexpr std::int64_t longest_running_sum = 1 << 20;

// The bound on sums of one length and distribution, taken in any order.
struct Summation {
    double roundings = 0;    // How many roundings of the largest partial sum they are charged.
    double roundoff = 0;     // Of one.
    double underflow = 0;    // What flushing each term to zero could lose.
    double exact_up_to = 0;  // A magnitude up to which nothing is rounded at all.
    double overflows_past = infinity;
    double usual_norm = 1;  // The terms' 2-norm, relative to their total magnitude.
    // These two are for steps so coarse that a bound for any order would pass anything. They take the signs
    // of the terms to come in no order, so that partial sums go as a random walk.
    double noise = 0;  // Relative to how far that walk goes.
    double bias = 0;   // Relative to the total, if the terms have one sign.

    // Gives the error that a running sum usually has. Its partial sums then go as a random walk too.
    bool is_usual = false;

    bool is_plain() const { return noise == 0 && bias == 0 && !is_usual; }

    // `norm` is no less than the terms' 2-norm. A hot loop saves a division by saying that is_plain().
    template <bool known_plain = false>
    double error(const Bounded& total, double norm) const {
        // No partial sum exceeds the total of the terms of one sign. Each term may be rounded too.
        const double size = std::abs(total.value);
        const double partial = (total.magnitude + size) / 2 + total.error;
        const double walk =
            std::min(total.magnitude,
                     1.5 * size + 2 * (is_usual ? std::min(norm, usual_norm * total.magnitude) : norm));
        const double rounding =
            roundoff * (!known_plain && is_usual ? (roundings / 20 + 1) * walk
                                                 : roundings * partial + total.magnitude) +
            underflow;
        // Terms of opposite signs lose in opposite directions.
        const double of_one_sign = std::min(size, 4 * size * (size / total.magnitude));
        const double coarse = (noise * walk + std::min(bias, 1.0) * of_one_sign) * (is_usual ? 0.5 : 1);
        const bool is_exact = both(total.magnitude <= exact_up_to, total.error == 0);
        const double own =
            partial > overflows_past ? infinity : (is_exact ? 0 : rounding + (known_plain ? 0 : coarse));
        return total.error + (size < infinity ? own : 0);
    }
    double error(const Bounded& total) const { return error(total, usual_norm * total.magnitude); }

    // How far an addend moves, relative to itself and in roundoffs, if the sum starts from it.
    double roundings_of_addend() const { return roundings + (2 * bias + noise) / roundoff; }

    // `total` is the exact sum of the terms.
    Bounded operator()(const Bounded& total) const { return {total.value, error(total)}; }
};

// What a node's kernel may do besides rounding to its compute type. SumRules has what concerns sums.
struct Shortcuts {
    DataType result_type = DataType::Float;  // If it has 16 bits, a formula's steps may be rounded to it.
    bool has_coarse_function = false;        // As fits a result of 16 bits.
    bool approximates_functions = false;
    // Only one pass asks for those digits, so that an engine can be excused from that alone.
    bool may_lose_digits_near_zero = true;
    bool truncates = false;
    bool has_usual_sums = false;  // As Settings::gives_usual_errors says.
};

// How one node may compute.
class Arithmetic {
public:
    // Nothing is known of a result past `largest`, or past what the type holds.
    Arithmetic(DataType compute_type, bool exact_sums, double largest, const Shortcuts& allowed);

    const Shortcuts shortcuts;

    double roundoff() const { return roundoff_; }
    // The relative error allowed in exp, log, erf, tanh and their kin.
    double function_error() const { return function_error_; }
    // The relative error of storing a number in this type.
    double roundoff_of(DataType type) const {
        return format_of(type).roundoff * (shortcuts.truncates && is_narrower_than_float(type) ? 2 : 1);
    }
    // The same, of a formula's step that is rounded to a tensor's own type. Zero unless that has 16 bits.
    double step_roundoff(DataType type) const { return has_16_bits(type) ? roundoff_of(type) : 0; }
    double step_roundoff() const { return step_roundoff_; }
    bool has_exact_sums() const { return exact_sums_; }
    // Integers up to here are exact.
    double integer_limit() const { return integer_limit_; }

    // A formula's result, after so many roundings.
    Bounded rounded(const Bounded& formula, double roundings) const {
        if (!(formula.magnitude <= largest_)) [[unlikely]] {
            return out_of_range(formula);
        }
        return {formula.value,
                formula.error + roundings * roundoff_ * (formula.magnitude + formula.error) + underflow_};
    }
    // The result of one correctly rounded operation, which is exact if it can be.
    Bounded rounded_once(const Bounded& result) const;

    // Whether integer arithmetic gives just this, of exact operands.
    bool is_exact_integer(const Bounded& result) const;

    Summation summation(std::int64_t terms, const Distribution& distribution) const;

private:
    Bounded out_of_range(const Bounded& formula) const;

    DataType type_;
    double roundoff_;
    double function_error_;
    double step_roundoff_;
    double underflow_;
    double integer_limit_;
    double largest_;
    bool exact_sums_;
    bool is_integer_;
};

// Widens an array's errors by what storing it in the tensor may do. A virtual tensor may also be kept
// wider than declared; an output overflows or saturates as its type does. Results that are not finite
// are taken as certain only if `trusts_non_finite` says so.
void allow_for_storage(Array& array, const Tensor& tensor, bool may_truncate,
                       const std::function<bool()>& trusts_non_finite);

}  // namespace claimgate::numerics
