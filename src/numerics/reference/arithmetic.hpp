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

    // Sets the first two.
    static Distribution of(std::vector<double> sample);
    // Of the products of these numbers with others, and with themselves.
    Distribution times(const Distribution& other) const;
    Distribution squared() const;
};

// Errors that are independent but for repeats total at most this many times the 2-norm of their limits.
double scatter_factor(std::int64_t count, double repeats);

// The bound on sums of one length and distribution, taken in any order.
struct Summation {
    double roundings = 0;    // How many roundings of the largest partial sum they are charged.
    double roundoff = 0;     // Of one.
    double underflow = 0;    // What flushing each term to zero could lose.
    double exact_up_to = 0;  // A magnitude up to which nothing is rounded at all.
    double overflows_past = infinity;

    double error(const Bounded& total) const {
        // No partial sum exceeds the total of the terms of one sign. Each term may be rounded too.
        const double partial = (total.magnitude + std::abs(total.value)) / 2 + total.error;
        const double rounding = roundoff * (roundings * partial + total.magnitude) + underflow;
        const bool is_exact = both(total.magnitude <= exact_up_to, total.error == 0);
        const double own = partial > overflows_past ? infinity : (is_exact ? 0 : rounding);
        return total.error + (std::abs(total.value) < infinity ? own : 0);
    }

    // `total` is the exact sum of the terms.
    Bounded operator()(const Bounded& total) const { return {total.value, error(total)}; }
};

// How one node may compute.
class Arithmetic {
public:
    // Nothing is known of a result past `largest`, or past what the type holds.
    Arithmetic(DataType compute_type, bool exact_sums, double largest = infinity);

    double roundoff() const { return roundoff_; }
    // The relative error allowed in exp, log, erf, tanh and their kin.
    double function_error() const { return function_error_; }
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
    double underflow_;
    double integer_limit_;
    double largest_;
    bool exact_sums_;
    bool is_integer_;
};

// Widens an array's errors by what storing it in the tensor may do. A virtual tensor may also be kept
// wider than declared; an output overflows or saturates as its type does. Results that are not finite
// are taken as certain only if `trusts_non_finite` says so.
void allow_for_storage(Array& array, const Tensor& tensor, const std::function<bool()>& trusts_non_finite);

}  // namespace claimgate::numerics
