#include "numerics/reference/ops/attention.hpp"

namespace claimgate::numerics {
namespace {

// One query's exp(score - shift), before it is divided by its sum.
struct SoftmaxTerms {
    double shift = -infinity;
    Norms norms;
    std::int64_t count = 0;
    double flushed = 0;  // The sum of those that the matrix units may take for zero.
};

// Makes the results of some queries of one head, with their bounds.
class AttentionResults {
public:
    AttentionResults(const Attention& attention, Head head, Range queries);

    // Divides a query's row of `o` by the sum of its terms, and bounds it.
    void finish(std::int64_t query, const SoftmaxTerms& terms);
    void write() &&;

    Positions o;  // The values, weighed by the terms.
    // For amax_s and amax_o.
    Maximum largest_term;
    Maximum largest_result;

private:
    void finish_without_keys(std::int64_t query, bool has_nan);

    const Attention& attention_;
    Head head_;
    Range queries_;
    Positions q_;
    std::vector<Line> query_sizes_ = q_.measure();
    HeadSizes keys_;
    std::vector<Line> value_sizes_;
    Bounded sink_;  // One more score, which weighs no value.
    Bounded value_scale_;
    Bounded result_scale_;
    std::vector<Bounded> stats_;
};

Positions allocate_positions(const Box& box) {
    return Positions(Array::allocate(box.dims, packed_strides(box.dims)));
}

AttentionResults::AttentionResults(const Attention& attention, Head head, Range queries)
    : o(allocate_positions(attention.box_of(attention.sdpa.o, head, queries))),
      attention_(attention),
      head_(head),
      queries_(queries),
      q_(attention.read(attention.sdpa.q, head, queries)),
      keys_(attention.measure(attention.sdpa.k, head, attention.key_count(head))),
      value_sizes_(attention.measure(attention.sdpa.v, head, attention.key_count(head)).features),
      sink_(attention.number_of(head, "sink_token", -infinity)),
      value_scale_(attention.number_of(head, "descale_v") * attention.number_of(head, "scale_s") *
                   attention.number_of(head, "descale_s")),
      result_scale_(attention.number_of(head, "scale_o")),
      stats_(queries.size()) {}

void AttentionResults::finish_without_keys(std::int64_t query, bool has_nan) {
    const std::int64_t row = query - queries_.first;
    const bool has_sink = query < attention_.query_count(head_) && sink_.value != -infinity;
    // The logarithm of the sink's own term is taken too.
    const Bounded of_sink =
        attention_.arithmetic.rounded(sink_ + Bounded{0, attention_.arithmetic.function_error()}, 4);
    // Kernels differ on a row that a mask hides whole.
    const bool is_open = has_nan || (attention_.band(head_, query).size() > 0 && !has_sink &&
                                     !attention_.evaluation.settings.keeps_poles());
    const Bounded undefined = has_nan ? Bounded{unknown.value} : unknown;
    stats_[row] = is_open ? undefined : (has_sink ? of_sink : Bounded{-infinity});
    for (std::int64_t feature = 0; feature < o.features(); ++feature) {
        set_element(o.array, row * o.features() + feature, is_open ? undefined : Bounded{0});
    }
    if (is_open) {
        largest_term.add(unknown);
        largest_result.add(unknown);
    }
}

void AttentionResults::finish(std::int64_t query, const SoftmaxTerms& terms) {
    const Attention& attention = attention_;
    const std::int64_t row = query - queries_.first;
    const bool has_nan = terms.count > 0 && std::isnan(query_sizes_[row].values.norm1);
    if (has_nan || terms.norms.sum == 0) {
        return finish_without_keys(query, has_nan);
    }
    const Arithmetic& arithmetic = attention.arithmetic;
    const double weight_roundoff = attention.weight_roundoff;
    const bool has_sink = sink_.value != -infinity;
    const double shift = std::max(terms.shift, sink_.value);
    const double top_term = has_sink ? std::exp(terms.shift - shift) : 1;
    const double total = terms.norms.sum * top_term + (has_sink ? std::exp(sink_.value - shift) : 0);
    const double inverse = top_term / total;
    const Norms probabilities = terms.norms.times(inverse);
    Uncertainty each = attention.exponent_error(head_, query_sizes_[row], keys_.envelope, shift, terms.count);
    const ScoreRounding moved = attention.score_rounding(head_, q_.row(row), keys_, shift);
    const double of_scores = std::log1p(each.noise) + moved.each;
    // A sink does not move with the scores. And a key that has nearly all the weight keeps it.
    const double apart = of_scores + (has_sink ? moved.shared : 0);
    each.noise = std::min(std::expm1(apart),
                          4 * (1 - inverse) * std::expm1(2 * apart) + 2 * arithmetic.function_error());
    each.inherited += std::expm1(sink_.error);
    const double inherited = each.inherited * (1 + each.inherited);
    largest_term.add(arithmetic.rounded({top_term, 2 * top_term * (inherited + std::expm1(apart))}, 1));
    // Nearly equal terms are common here, and rounding them piles up.
    const Distribution distribution{.spread = spread_of(probabilities, static_cast<double>(terms.count))};
    const double of_sum = inherited + arithmetic.summation(terms.count, distribution).error({1});
    WeightedSums sums =
        attention.weighted_sums({probabilities, probabilities.times(each.noise + weight_roundoff),
                                 inherited + terms.flushed * inverse, terms.count});
    sums.summation.overflows_past *= inverse;  // A kernel may divide last.
    const bool is_scaled = !attention.sdpa.other_inputs.empty() || !attention.sdpa.other_outputs.empty();
    for (std::int64_t feature = 0; feature < o.features(); ++feature) {
        const std::int64_t at = row * o.features() + feature;
        const double value = o.array.values[at] * inverse;
        const double error =
            sums.error(value, value_sizes_[feature]) + (of_sum + each.noise) * std::abs(value);
        Bounded result = arithmetic.rounded({value, error}, 3);
        if (is_scaled) {
            result = arithmetic.rounded(result * value_scale_, 4);
            largest_result.add({std::abs(result.value), result.error});
            result = result * result_scale_;
        }
        set_element(o.array, at, result);
    }
    // The sum may be taken of the rounded probabilities.
    const double of_rounding = weight_roundoff * std::min(1.0, sums.scatter * sums.values.norm2);
    const Bounded logarithm{std::log(total),
                            of_sum + of_rounding + of_scores + moved.shared + arithmetic.function_error()};
    stats_[row] = arithmetic.rounded(Bounded{shift} + logarithm, 4);
}

void AttentionResults::write() && {
    const op::Sdpa& sdpa = attention_.sdpa;
    attention_.evaluation.write(sdpa.o, attention_.box_of(sdpa.o, head_, queries_), std::move(o.array));
    attention_.evaluation.write_list(sdpa.stats, attention_.row_of(head_, queries_.first), stats_);
}

SoftmaxTerms exponentiate(Scores& scores, std::int64_t query, Range band, double smallest_weight) {
    const Kernels& kernels = native_kernels();
    const std::span row = scores.row(query, band);
    SoftmaxTerms terms{.shift = kernels.maximum(row.data(), band.size()), .count = band.size()};
    // Where every key is masked, any finite shift gives zeros.
    kernels.exponentiate(row.data(), band.size(), terms.shift == -infinity ? 0 : terms.shift);
    kernels.add_norms(row.data(), band.size(), terms.norms);
    for (std::size_t i = 0; smallest_weight > 0 && i < row.size(); ++i) {
        // An error in its score can take a term below the limit.
        terms.flushed += row[i] < 2 * smallest_weight ? row[i] : 0;
    }
    scores.clear_outside(query, band);
    return terms;
}

AttentionResults attend(const Attention& attention, Head head, Range queries) {
    AttentionResults results(attention, head, queries);
    for (const Range block : attention.blocks_of(queries)) {
        Scores scores = attention.scores(head, block);
        std::vector<SoftmaxTerms> rows;
        for (std::int64_t query = block.first; query < block.end; ++query) {
            rows.push_back(
                exponentiate(scores, query, attention.band(head, query), attention.smallest_weight));
        }
        attention.weigh(scores, attention.sdpa.v, head, results.o.matrix(block.shifted(-queries.first)));
        for (std::int64_t query = block.first; query < block.end; ++query) {
            results.finish(query, rows[query - block.first]);
        }
    }
    return results;
}

// The largest of what all tiles found, or of nothing.
class Amax {
public:
    Amax() { largest_.add({0}); }

    void add(const Maximum& of_tile) {
        const std::lock_guard lock(mutex_);
        largest_.add(of_tile.result());
    }

    void write(op::Port port, const Evaluation& evaluation) const {
        const Bounded result = largest_.result();
        const bool is_known = !evaluation.is_sampled() && std::isfinite(result.value);
        evaluation.write_list(port, 0, std::array{is_known ? result : unknown});
    }

private:
    std::mutex mutex_;
    Maximum largest_;
};

// For a box of o.
std::vector<Part> parts_of(const Attention& attention, const Box& o) {
    const op::Sdpa& sdpa = attention.sdpa;
    const auto dims = [&](Uid uid) -> const Dims& { return attention.evaluation.dims(uid); };
    // Without sequence lengths, a query's band is the same in every batch. With them, any key may be in it.
    const Head head{o.first[0], 0};
    const Range keys =
        sdpa.seq_len_q || sdpa.other("cu_seq_len_q")
            ? Range{0, key_capacity(sdpa, attention.evaluation.operands.graph())}
            : Range{attention.band(head, o.first[2]).first, attention.band(head, o.range(2).end - 1).end};
    std::vector<Part> parts{Part{sdpa.o, o}, Part{sdpa.q, o.with(3, {0, attention.dims[3]})}};
    for (const auto& [uid, table] : {std::pair{sdpa.k, "page_table_k"}, {sdpa.v, "page_table_v"}}) {
        if (sdpa.other(table)) {
            continue;  // Its blocks may lie anywhere.
        }
        const std::int64_t sharing = attention.dims[1] / dims(uid)[1];
        const Range heads{o.first[1] / sharing, divide_up(o.range(1).end, sharing)};
        parts.push_back({uid, o.with(1, heads).with(2, keys).with(3, {0, dims(uid)[3]})});
    }
    if (sdpa.attn_mask) {
        parts.push_back({*sdpa.attn_mask, o.with(3, keys).projected(dims(*sdpa.attn_mask))});
    }
    if (sdpa.stats && dims(*sdpa.stats) == Dims{attention.dims[0], attention.dims[1], attention.dims[2], 1}) {
        parts.push_back({*sdpa.stats, o.with(3, {0, 1})});
    }
    return parts;
}

}  // namespace

void attend_forward(const Attention& attention) {
    // Each tile measures all keys anew, so it takes many queries; but a sample should be spread wide.
    const std::int64_t queries = attention.evaluation.is_sampled() ? 24 : 1024;
    const Dims& o = attention.evaluation.dims(attention.sdpa.o);
    Amax of_terms;
    Amax of_results;
    const auto compute = [&](const Box& tile) {
        AttentionResults results = attend(attention, {tile.first[0], tile.first[1]}, tile.range(2));
        of_terms.add(results.largest_term);
        of_results.add(results.largest_result);
        std::move(results).write();
    };
    attention.evaluation.for_each_tile(Grid(o, {1, 1, divide_up(o[2], divide_up(o[2], queries)), o[3]}),
                                       compute, [&](const Box& tile) { return parts_of(attention, tile); });
    of_terms.write(attention.sdpa.other("amax_s"), attention.evaluation);
    of_results.write(attention.sdpa.other("amax_o"), attention.evaluation);
}

}  // namespace claimgate::numerics
