#pragma once

#include "numerics/reference/evaluation.hpp"
#include "numerics/reference/sum_rules.hpp"

namespace claimgate::numerics {

// Applies a node's SumRules to the sums of `first`, or of its products with `second`.
class Sums {
public:
    Sums(const Evaluation& evaluation, Uid first, op::Port second = std::nullopt);

    const SumRules& rules() const { return rules_; }
    const Distribution& distribution() const { return distribution_; }

    // A box of an operand, whose errors include what too narrow a range loses.
    Array read(Uid uid, const Box& box, const Dims& strides) const;
    Array read(Uid uid, const Box& box) const;

    // The bound of a sum, with only the errors of the matrix units added.
    Summation on_units(std::int64_t terms, const Distribution& distribution) const;
    // The bound of a sum, with all the errors that the rules allow except those of a transform.
    Summation summation(std::int64_t terms, const Distribution& distribution) const;
    // What a Winograd or FFT convolution adds to the sums of a filter with this 2-norm.
    double transform_error(double filter_norm) const {
        return transform_ * std::max(filter_norm, usual_filter_norm_);
    }

private:
    bool folds_exactly() const;

    const Evaluation& evaluation_;
    SumRules rules_;
    Distribution distribution_;
    double product_error_;
    double transform_ = 0;
    double usual_filter_norm_ = 0;
};

}  // namespace claimgate::numerics
