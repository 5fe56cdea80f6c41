#include "numerics/reference/ops/sums.hpp"

#include "numerics/reference/ops/traits.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

// A kernel narrows a partial sum no more often than a matrix instruction ends, nor more than so many times.
constexpr double terms_per_partial_sum = 16;
constexpr double most_partial_sums = 64;

}  // namespace

Sums::Sums(const Evaluation& evaluation, Uid first, op::Port second)
    : evaluation_(evaluation),
      rules_(sum_rules_of(evaluation.operands.graph(), evaluation.node, evaluation.settings.engine)),
      distribution_(evaluation.distribution(first)),
      product_error_(rules_.narrowing + rules_.splitting + rules_.folding) {
    if (!second) {
        return;
    }
    distribution_ = distribution_.times(evaluation.distribution(*second));
    const bool may_be_exact = evaluation.arithmetic.has_exact_sums() && distribution_.integral;
    if (rules_.transform == 0 && (product_error_ == 0 || !may_be_exact)) {
        return;
    }
    const Norms image = evaluation.operands.norms(first);
    const Norms filters = evaluation.operands.norms(*second);
    const double limit = std::ldexp(1, rules_.operand_bits);
    const bool operands_fit = may_be_exact && std::max(image.largest, filters.largest) <= limit;
    if (operands_fit && (rules_.folding == 0 || folds_exactly())) {
        product_error_ = 0;
    }
    if (rules_.transform > 0) {
        // A filter's transform takes two bits more than an image's.
        const bool transforms_fit = operands_fit && 4 * filters.largest <= limit;
        const double largest = std::isnan(image.sum) ? infinity : image.largest;
        transform_ = (rules_.transform + (transforms_fit ? 0 : rules_.stored_transform)) * largest;
        const auto terms = traits_of(evaluation.operands.graph(), evaluation.node).on_integers.terms;
        usual_filter_norm_ = std::sqrt(filters.squares * static_cast<double>(terms) /
                                       static_cast<double>(evaluation.tensor(*second).element_count()));
    }
}

// The operands leave two bits for a small integer, and a power of two takes none.
bool Sums::folds_exactly() const {
    const auto rounds = [](double factor) {
        return binade(factor) != std::abs(factor) && std::abs(factor) != 3;
    };
    return rules_.folded && !evaluation_.operands.find_value(*rules_.folded, rounds);
}

Array Sums::read(Uid uid, const Box& box, const Dims& strides) const {
    Array array = evaluation_.operands.read(uid, box, strides);
    const DataType own = evaluation_.tensor(uid).type;
    const bool is_narrowed = rules_.narrows_to_half && own == DataType::Float;
    if (!is_narrowed && !(rules_.flushes_operands && has_16_bits(own))) {
        return array;
    }
    const NumberFormat& format = format_of(is_narrowed ? DataType::Half : own);
    const double most_lost = rules_.flushes_operands ? format.smallest_normal : format.half_spacing(0);
    if (array.errors.empty()) {
        array.errors = Buffer<double>(array.size());
        std::ranges::fill(array.errors, 0);
    }
    for (std::int64_t i = 0; i < array.size(); ++i) {
        const double magnitude = std::abs(array.values[i]);
        if (magnitude < format.smallest_normal) {
            array.errors[i] += std::min(magnitude, most_lost);
        } else if (magnitude > format.largest && magnitude < infinity) {
            array.errors[i] = infinity;
        }
    }
    return array;
}

Array Sums::read(Uid uid, const Box& box) const {
    return read(uid, box, dense_strides(box.dims, evaluation_.tensor(uid).strides));
}

Summation Sums::on_units(std::int64_t terms, const Distribution& distribution) const {
    Summation summation = evaluation_.arithmetic.summation(terms, distribution);
    const auto count = static_cast<double>(std::min(terms, longest_running_sum));
    if (rules_.unit.fraction_bits > 0) {
        // A cut loses up to a whole step, where rounding to nearest loses half of one.
        summation.noise = 1.5 * std::ldexp(std::sqrt(count), -rules_.unit.fraction_bits);
        summation.bias = rules_.unit.bias * count * format_of(DataType::Float).roundoff;
    }

    summation.exact_up_to =
        product_error_ > 0 ? 0 : std::min(summation.exact_up_to, rules_.integer_limit() / 2);
    return summation;
}

Summation Sums::summation(std::int64_t terms, const Distribution& distribution) const {
    Summation summation = on_units(terms, distribution);
    summation.noise += product_error_;
    if (rules_.partial_type) {
        const NumberFormat& format = format_of(*rules_.partial_type);
        const auto count = static_cast<double>(terms);
        // Each part is rounded, and then so is the sum of the parts so far.
        const double partials =
            1 + (rules_.narrows_every_term
                     ? count
                     : std::min(std::ceil(count / terms_per_partial_sum), most_partial_sums));
        summation.noise += format.roundoff * std::sqrt(partials);
        summation.bias += format.roundoff * partials / 2;
        summation.underflow += format.half_spacing(0) * partials;
        summation.overflows_past = std::min(summation.overflows_past, format.largest);
    }
    return summation;
}

}  // namespace claimgate::numerics
