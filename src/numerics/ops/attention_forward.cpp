#include "numerics/ops/attention.hpp"

namespace claimgate::numerics {
namespace {

// One query's softmax, before it is divided by its sum.
struct Softmax {
    double shift = -infinity;
    Norms terms;
    std::int64_t count = 0;
};

Softmax exponentiate(Scores& scores, std::int64_t query, Range band) {
    const Kernels& kernels = native_kernels();
    const std::span row = scores.row(query, band);
    Softmax softmax{.shift = kernels.maximum(row.data(), band.size()), .count = band.size()};
    // Where every key is masked, any finite shift gives zeros.
    kernels.exponentiate(row.data(), band.size(), softmax.shift == -infinity ? 0 : softmax.shift);
    kernels.add_norms(row.data(), band.size(), softmax.terms);
    scores.clear_outside(query, band);
    return softmax;
}

class Forward {
public:
    Forward(const op::Sdpa& sdpa, Evaluation& evaluation)
        : attention_(sdpa, evaluation),
          o_(Array::like(evaluation.tensor(sdpa.o))),
          o_heads_(o_, attention_.dims[1]),
          stats_(product(std::span(attention_.dims).first(3))) {}

    void run(const op::Sdpa& sdpa, Evaluation& evaluation) {
        const std::int64_t heads = attention_.dims[1];
        for_each_task(attention_.dims[0] * heads,
                      [&](std::int64_t task) { attend({task / heads, task % heads}); });
        evaluation.write(sdpa.o, std::move(o_));
        evaluation.write_list(sdpa.stats, stats_);
    }

private:
    void attend(Head head) {
        const std::vector<Line> queries = attention_.q.measure_positions(head, attention_.dims[2]);
        const Line keys = envelope(attention_.k.measure_positions(head, attention_.key_count(head)));
        const std::vector<Line> values = attention_.v.measure_features(head, attention_.key_count(head));
        for_each_task(attention_.block_count(), [&](std::int64_t block) {
            Scores scores = attention_.scores(head, block);
            std::vector<Softmax> rows;
            for (std::int64_t query = scores.queries.first; query < scores.queries.end; ++query) {
                rows.push_back(exponentiate(scores, query, attention_.band(head, query)));
            }
            gemm(scores.view(), attention_.v.matrix(head, scores.keys),
                 o_heads_.matrix_in(o_, head, scores.queries));
            for (std::int64_t query = scores.queries.first; query < scores.queries.end; ++query) {
                finish(head, query, rows[query - scores.queries.first], queries[query], keys, values);
            }
        });
    }

    void finish(Head head, std::int64_t query, const Softmax& softmax, const Line& query_line,
                const Line& keys, const std::vector<Line>& values) {
        Bounded& stat = stats_[o_heads_.number(head) * attention_.dims[2] + query];
        if (softmax.terms.sum == 0) {
            stat = {-infinity};
            for (std::int64_t feature = 0; feature < std::ssize(values); ++feature) {
                set_element(o_, o_heads_.at(head, query, feature), {0});
            }
            return;
        }
        const Arithmetic& arithmetic = attention_.arithmetic;
        const double inverse = 1 / softmax.terms.sum;
        const Norms probabilities = softmax.terms.times(inverse);
        const Uncertainty each = attention_.exponent_error(query_line, keys, softmax.shift, softmax.count);
        const double inherited = each.inherited * (1 + each.inherited);
        // Nearly equal terms are common here, and rounding them piles up.
        const Texture texture{.spread = spread_of(probabilities, static_cast<double>(softmax.count))};
        const double of_sum =
            inherited + each.noise + arithmetic.summation(softmax.count, texture).error({1});
        const WeightedSums sums = attention_.weighted_sums(
            {probabilities, probabilities.times(each.noise + attention_.weight_format.roundoff), inherited,
             softmax.count});
        for (std::int64_t feature = 0; feature < std::ssize(values); ++feature) {
            const std::int64_t at = o_heads_.at(head, query, feature);
            const double value = o_.values[at] * inverse;
            set_element(o_, at,
                        arithmetic.rounded(
                            {value, sums.error(value, values[feature]) + of_sum * std::abs(value)}, 3));
        }
        // The sum may be taken of the rounded probabilities.
        const double of_rounding =
            attention_.weight_format.roundoff * std::min(1.0, sums.scatter * sums.values.norm2);
        stat = arithmetic.rounded(
            Bounded{softmax.shift} +
                Bounded{std::log(softmax.terms.sum), of_sum + of_rounding + arithmetic.function_error()},
            4);
    }

    Attention attention_;
    Array o_;
    Heads o_heads_;
    std::vector<Bounded> stats_;
};

}  // namespace

void attend_forward(const op::Sdpa& sdpa, Evaluation& evaluation) {
    Forward(sdpa, evaluation).run(sdpa, evaluation);
}

}  // namespace claimgate::numerics
