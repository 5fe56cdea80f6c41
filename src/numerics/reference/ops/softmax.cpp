#include <numbers>

#include "graph/shape_rules.hpp"
#include "numerics/reference/ops/ops.hpp"
#include "numerics/reference/ops/pointwise_formulas.hpp"
#include "numerics/reference/ops/rows.hpp"

namespace claimgate::numerics {
namespace {

// exp(score - shift). A kernel may scale either number before it subtracts, so both are charged roundings.
Bounded shifted_exponential(const Bounded& score, double shift, const Arithmetic& arithmetic) {
    if (score.value == -infinity && score.error == 0) {
        return {0};
    }
    // However a mask of -3e38 is rounded, nothing is left of its term.
    constexpr double vanishes_below = -800;
    if (score.value + score.error - shift +
            8 * arithmetic.roundoff() * (std::abs(score.value) + std::abs(shift)) <
        vanishes_below) {
        return arithmetic.rounded({0}, 1);
    }
    const Bounded exponent = arithmetic.rounded(score - Bounded{shift}, 3);
    const double value = std::exp(exponent.value);
    return arithmetic.rounded({value, value * std::expm1(exponent.error + arithmetic.function_error())}, 1);
}

// One row, over three walks: for its maximum, its sum, and its probabilities.
struct SoftmaxRow {
    double shift = -infinity;
    bool has_nan = false;
    Bounded total;
    double squares = 0;

    bool is_masked() const { return shift == -infinity && !has_nan; }
    bool is_finite() const { return std::isfinite(shift) && !has_nan; }

    // `repeats` is the chance that two scores are equal.
    void bound_total(std::int64_t length, double repeats, const Arithmetic& arithmetic) {
        // Nearly equal terms are common here, and rounding them piles up.
        const double relative_squares = static_cast<double>(length) * squares / (total.value * total.value);
        const Distribution distribution{.repeats = repeats,
                                        .spread = std::sqrt(std::max(0.0, relative_squares - 1))};
        total = arithmetic.summation(length, distribution)(total);
        // A kernel that finds the maximum as it goes also multiplies its sum by an exponential.
        total.error += arithmetic.function_error() * total.value;
    }

    Bounded inverse() const {
        const auto reciprocal = [](double x) { return 1 / x; };
        return total.error < total.value ? monotonic(total, reciprocal) : Bounded{1 / total.value, infinity};
    }

    // The logarithm of the sum of exponentials.
    Bounded statistic(bool uses_log2, const Arithmetic& arithmetic) const {
        if (!is_finite()) {
            return shift == infinity ? unknown : Bounded{is_masked() ? -infinity : unknown.value, 0};
        }
        const Bounded natural =
            arithmetic.rounded(Bounded{shift} + apply({PointwiseMode::Log}, {total}, arithmetic), 4);
        return uses_log2 && std::isfinite(natural.value)
                   ? arithmetic.rounded(natural * std::numbers::log2e, 2)
                   : natural;
    }
};

class SoftmaxTile {
public:
    SoftmaxTile(const op::Softmax& softmax, const Evaluation& evaluation, Range rows)
        : softmax_(softmax), evaluation_(evaluation), rows_(rows.size()) {}

    void find_maxima(const Slice& slice) {
        const Array scores = slice.read(evaluation_, softmax_.p);
        for_each_element(slice, [&](SoftmaxRow& row, std::int64_t at) {
            row.shift = std::max(row.shift, scores.values[at]);
            row.has_nan = row.has_nan || std::isnan(scores.values[at]);
        });
    }

    void exponentiate(const Slice& slice) {
        const Array scores = slice.read(evaluation_, softmax_.p);
        terms_.resize(scores.size());
        for_each_element(slice, [&](const SoftmaxRow& row, std::int64_t at) {
            terms_[at] = shifted_exponential(element(scores, at), row.shift, evaluation_.arithmetic);
        });
    }

    // This and the next take the terms that exponentiate() left.
    void add_up(const Slice& slice) {
        for_each_element(slice, [&](SoftmaxRow& row, std::int64_t at) {
            row.total += terms_[at];
            row.squares += terms_[at].value * terms_[at].value;
        });
    }

    void write_probabilities(const Slice& slice) const {
        Array probabilities = slice.allocate();
        for (std::int64_t i = 0; i < slice.rows.size(); ++i) {
            const SoftmaxRow& row = rows_[i];
            Bounded inverse = row.inverse();
            // The exponentials may be stored before they are divided.
            inverse.error += evaluation_.arithmetic.step_roundoff() * inverse.value;
            const Bounded otherwise = row.is_masked() && !evaluation_.settings.keeps_poles()
                                          ? unknown
                                          : Bounded{row.is_masked() ? 0 : unknown.value};
            for (std::int64_t at = slice.at(i, 0); at < slice.at(i + 1, 0); ++at) {
                set_element(
                    probabilities, at,
                    row.is_finite() ? evaluation_.arithmetic.rounded(terms_[at] * inverse, 6) : otherwise);
            }
        }
        evaluation_.write(softmax_.s, slice.box, std::move(probabilities));
    }

    // Gives each row's statistic.
    std::vector<Bounded> bound_totals(std::int64_t length, double repeats) {
        std::vector<Bounded> statistics;
        for (SoftmaxRow& row : rows_) {
            row.bound_total(length, repeats, evaluation_.arithmetic);
            statistics.push_back(row.statistic(softmax_.stats_use_log2, evaluation_.arithmetic));
        }
        return statistics;
    }

private:
    void for_each_element(const Slice& slice, const auto& visit) {
        for (std::int64_t i = 0; i < slice.rows.size(); ++i) {
            for (std::int64_t at = slice.at(i, 0); at < slice.at(i + 1, 0); ++at) {
                visit(rows_[i], at);
            }
        }
    }

    const op::Softmax& softmax_;
    const Evaluation& evaluation_;
    std::vector<SoftmaxRow> rows_;
    std::vector<Bounded> terms_;
};

}  // namespace

void evaluate(const op::Softmax& softmax, Evaluation& evaluation) {
    const RowTiles matrix(evaluation.tensor(softmax.p),
                          split_at_last_axes(evaluation.dims(softmax.p), 1).rows);
    const double repeats = evaluation.distribution(softmax.p).repeats;
    evaluation.for_each_tile(matrix.tiles(), [&](const Box& box) {
        const Range rows = matrix.rows_of(box);
        SoftmaxTile tile(softmax, evaluation, rows);
        matrix.for_each_slice(box, [&](const Slice& slice) { tile.find_maxima(slice); });
        matrix.for_each_slice(box, [&](const Slice& slice) {
            tile.exponentiate(slice);
            tile.add_up(slice);
        });
        evaluation.write_list(softmax.stats, rows.first, tile.bound_totals(matrix.row_length(), repeats));
        matrix.for_each_slice(box, [&](const Slice& slice) {
            if (!matrix.has_one_slice()) {
                tile.exponentiate(slice);
            }
            tile.write_probabilities(slice);
        });
    });
}

Traits traits_of(const op::Softmax& softmax, const NodeView& /*view*/) {
    // Scores this far apart give probabilities that differ, and that half still holds in a long row.
    return {Feature(),     DefaultFills{{softmax.p, UniformFill{-4, 4}}},
            ForwardPass(), OnIntegers(),
            Cost(),        UpstreamTolerance()};
}

Stress stress_of(const op::Softmax& softmax, const NodeView& view) {
    const std::int64_t length = view.dims(softmax.p).back();
    const std::int64_t rows = product(view.dims(softmax.p)) / length;
    Stress stress{.operands = {softmax.p}};
    const auto add = [&](std::string_view what, Draw draw) {
        stress.rounds.push_back({Pass::LargeValues, what, {{softmax.p, std::move(draw)}}});
    };
    // In float, exp overflows past 89 and vanishes below -104; in double, past 710 and below -745.
    add("scores in the hundreds", uniform(796, 804));
    add("scores far below zero", uniform(-804, -796));
    add("scores that are far apart", uniform(-400, 400));
    add("scores below a finite stand-in for minus infinity", uniform(-12'004, -11'996));
    for (std::int64_t round = 0; round < rounds_for_peaks(rows, length); ++round) {
        add("one score far above the rest", rows_with_peak(length, round * rows, -4, 4, 800));
    }
    // Terms that are all about 1 take a sum past what 16 bits count or hold.
    if (constexpr std::int64_t long_row = 256; length > long_row) {
        stress.rounds.push_back({Pass::LargeMean, "nearly equal scores", {{softmax.p, uniform(3.75, 4)}}});
    }
    if (length > 1) {
        stress.rounds.push_back({Pass::Masked,
                                 "minus infinity at the start of rows",
                                 {{softmax.p, rows_masked_at_the_start(length, 4)}}});
    }
    return stress;
}

}  // namespace claimgate::numerics
