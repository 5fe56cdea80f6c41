#include <numeric>

#include "numerics/reference/ops/attention.hpp"

namespace claimgate::numerics {
namespace {

Extent joined(const Extent& a, const Extent& b) {
    return {a.norm1 + b.norm1, std::hypot(a.norm2, b.norm2), std::max(a.largest, b.largest)};
}

// The noise of a weight that may be taken for zero. It is lost whole, where a rounding is usually well inside
// its limit.
double if_flushed(double weight, double noise, double smallest) {
    return smallest > 0 && std::abs(weight) - noise < smallest ? 1.5 * std::abs(weight) : 0;
}

// One head of dq, dk or dv. Each of its rows weighs the rows of another operand, and is bounded once all are
// in.
class Gradient {
public:
    Gradient(const Attention& attention, Uid uid, Head head)
        : attention_(attention),
          uid_(uid),
          box_(attention.box_of(uid, head, {0, attention.evaluation.dims(uid)[2]})),
          sums_(Array::allocate(box_.dims, packed_strides(box_.dims))),
          weights_(box_.dims[2]),
          terms_(box_.dims[3]) {
        std::ranges::fill(sums_.array.values, 0);
    }

    Weights* weights() { return weights_.data(); }
    Matrix<double> rows(Range some) { return sums_.matrix(some); }

    // `lines` are the features of the operand that one head of queries weighs.
    void add_terms(const std::vector<Line>& lines) {
        for (std::size_t i = 0; i < lines.size(); ++i) {
            terms_[i] = {joined(terms_[i].values, lines[i].values),
                         joined(terms_[i].errors, lines[i].errors)};
        }
    }

    void write(const Bounded& factor) {
        for (std::int64_t row = 0, at = 0; row < std::ssize(weights_); ++row) {
            const WeightedSums sums = attention_.weighted_sums(weights_[row]);
            for (const Line& terms : terms_) {
                const double sum = sums_.array.values[at];
                set_element(sums_.array, at++,
                            attention_.arithmetic.rounded(Bounded{sum, sums.error(sum, terms)} * factor, 2));
            }
        }
        attention_.evaluation.write(uid_, box_, std::move(sums_.array));
    }

private:
    const Attention& attention_;
    Uid uid_;
    Box box_;
    Positions sums_;
    std::vector<Weights> weights_;
    std::vector<Line> terms_;
};

// The heads of one tile. They add to the same gradients, and so take turns.
class Backward {
public:
    Backward(const Attention& attention, const Summation& dot_product, const Box& tile)
        : attention_(attention),
          sdpa_(attention.sdpa),
          ports_(*sdpa_.backward),
          o_roundoff_(format_of(attention.evaluation.tensor(sdpa_.o).type).roundoff),
          dot_product_(dot_product),
          tile_(tile) {
        if (ports_.dbias) {
            dbias_box_ = tile.with(3, {0, dims(sdpa_.k)[2]}).projected(dims(*ports_.dbias));
            dbias_.resize(dbias_box_.size());
            dbias_strides_ = broadcast_strides(dbias_box_.dims, packed_strides(dbias_box_.dims), 4);
        }
    }

    void run() {
        for (std::int64_t batch = tile_.first[0]; batch < tile_.range(0).end; ++batch) {
            for (std::int64_t index = tile_.first[1]; index < tile_.range(1).end; ++index) {
                differentiate({batch, index});
            }
        }
        if (ports_.dbias) {
            const std::int64_t terms = tile_.with(3, {0, dims(sdpa_.k)[2]}).size() / dbias_box_.size();
            const Summation summation = attention_.arithmetic.summation(terms, {});
            Array dbias = Array::allocate(dbias_box_.dims, packed_strides(dbias_box_.dims));
            for (std::int64_t i = 0; i < dbias.size(); ++i) {
                set_element(dbias, i, summation(dbias_[i]));
            }
            attention_.evaluation.write(*ports_.dbias, dbias_box_, std::move(dbias));
        }
    }

private:
    // What one block of queries takes.
    struct Block {
        Head head;
        Range queries;
        Positions q, o, d_o;
        std::vector<Bounded> stats;
        std::vector<Line> query_sizes = q.measure();
        std::vector<Line> gradient_sizes = d_o.measure();
    };

    const Dims& dims(Uid uid) const { return attention_.evaluation.dims(uid); }

    void differentiate(Head head) {
        const std::int64_t queries = attention_.query_count(head);
        keys_ = attention_.measure(sdpa_.k, head, attention_.key_count(head));
        values_ = attention_.measure(sdpa_.v, head, attention_.key_count(head));
        dq_.emplace(attention_, ports_.dq, head).add_terms(keys_.features);
        (dk_ ? *dk_ : dk_.emplace(attention_, ports_.dk, head))
            .add_terms(attention_.measure(sdpa_.q, head, queries).features);
        (dv_ ? *dv_ : dv_.emplace(attention_, ports_.dv, head))
            .add_terms(attention_.measure(ports_.d_o, head, queries).features);
        for (const Range some : attention_.blocks_of({0, attention_.dims[2]})) {
            differentiate(Block{head, some, attention_.read(sdpa_.q, head, some),
                                attention_.read(sdpa_.o, head, some), attention_.read(ports_.d_o, head, some),
                                attention_.evaluation.operands.read_list(
                                    *sdpa_.stats, some.shifted(attention_.row_of(head, 0)))});
        }
        const auto write_if_complete = [&](std::optional<Gradient>& gradient, Uid uid,
                                           const Bounded& factor) {
            if ((head.index + 1) % (attention_.dims[1] / dims(uid)[1]) == 0) {
                gradient->write(factor);
                gradient.reset();
            }
        };
        write_if_complete(dq_, ports_.dq, attention_.scale);
        write_if_complete(dk_, ports_.dk, attention_.scale);
        write_if_complete(dv_, ports_.dv, {1});
    }

    void differentiate(const Block& block) {
        Scores p = attention_.scores(block.head, block.queries);
        Scores ds(p.queries, p.keys);
        attention_.multiply(block.d_o, sdpa_.v, block.head, ds);
        for (std::int64_t query = p.queries.first; query < p.queries.end; ++query) {
            differentiate_softmax(block, query, p, ds);
        }
        attention_.weigh(ds, sdpa_.k, block.head, dq_->rows(p.queries));
        attention_.evaluation.multiply(ds.view(p.keys).transposed(), block.q.view(), dk_->rows(p.keys),
                                       Update::Accumulate);
        attention_.evaluation.multiply(p.view(p.keys).transposed(), block.d_o.view(), dv_->rows(p.keys),
                                       Update::Accumulate);
    }

    // The dot product of do and o. A kernel may also work it out afresh, without the rounding of o.
    Bounded projection(const Block& block, std::int64_t row) const {
        Bounded total;
        Norms terms;
        const std::int64_t features = block.o.features();
        for (std::int64_t at = row * features; at < (row + 1) * features; ++at) {
            const Bounded term = element(block.d_o.array, at) * element(block.o.array, at);
            total += term;
            terms.add(term.magnitude);
        }
        total.error +=
            o_roundoff_ * std::min(terms.sum, scatter_factor(features, 0) * std::sqrt(terms.squares));
        return dot_product_(total);
    }

    // Turns one query's scores into probabilities, and their gradients into those of the scores.
    void differentiate_softmax(const Block& block, std::int64_t query, Scores& p, Scores& ds) {
        const Head head = block.head;
        const std::int64_t row = query - block.queries.first;
        const Bounded& stat = block.stats[row];
        Range band = attention_.band(head, query);
        band.end = stat.value == -infinity ? band.first : band.end;
        p.clear_outside(query, band);
        ds.clear_outside(query, band);
        if (band.size() == 0) {
            return;
        }
        const std::span probabilities = p.row(query, band);
        const std::span gradients = ds.row(query, band);
        native_kernels().exponentiate(probabilities.data(), band.size(), stat.value);

        Uncertainty of_p =
            attention_.exponent_error(head, block.query_sizes[row], keys_.envelope, stat.value, band.size());
        of_p.inherited += (1 + of_p.inherited) * std::expm1(stat.error);
        // The saved statistic does not move with the scores, so what they share does not cancel.
        const ScoreRounding moved = attention_.score_rounding(head, block.q.row(row), keys_, stat.value);
        const double scaling = std::expm1(moved.shared);
        of_p.noise += std::expm1(moved.any + moved.shared);
        Bounded offset = projection(block, row);
        // Autograd takes it as the mean of the gradients instead, weighed by its own probabilities.
        double deviation = 0;
        for (std::int64_t i = 0; i < band.size(); ++i) {
            deviation += probabilities[i] * std::abs(gradients[i] - offset.value);
        }
        offset.error += of_p.noise * deviation;
        of_p.noise += attention_.weight_roundoff;
        const Line& d_o = block.gradient_sizes[row];
        const SumRules& rules = attention_.products.rules();
        const double narrowing = rules.narrowing + rules.splitting;
        const double from_narrowing = narrowing * norm_limit(d_o.values, values_.envelope.values);
        const Uncertainty of_difference{
            (d_o.error_against(values_.envelope) + offset.error) * (1 + of_p.inherited),
            dot_product_.error({dot_limit(d_o.values, values_.envelope.values)}) + 2 * from_narrowing +
                narrowing * std::abs(offset.value)};
        // A kernel may multiply the scale in before it rounds a gradient.
        const double smallest_gradient =
            attention_.smallest_weight / std::min(1.0, attention_.scale.magnitude);
        // The gradient is rounded for its product, and may be computed from a rounded probability.
        const double relative_noise = of_p.noise + narrowing + attention_.weight_roundoff / 2;
        const double subnormal_noise = format_of(attention_.weight_type).half_spacing(0);

        Weights& for_dq = dq_->weights()[query];
        Weights* for_dk = dk_->weights() + band.first;
        Weights* for_dv = dv_->weights() + band.first;
        for (std::int64_t i = 0; i < band.size(); ++i) {
            const double probability = probabilities[i];
            const double difference = gradients[i] - offset.value;
            const double gradient = gradients[i] = probability * difference;
            Uncertainty uncertainty{
                of_p.inherited * std::abs(gradient) + probability * of_difference.inherited,
                relative_noise * std::abs(gradient) + probability * of_difference.noise +
                    std::min(probability, subnormal_noise) * std::abs(difference)};
            uncertainty.noise += if_flushed(gradient, uncertainty.noise, smallest_gradient);
            const double noise = of_p.noise * probability;
            for_dq.add(gradient, uncertainty, scaling);
            for_dk[i].add(gradient, uncertainty, scaling);
            for_dv[i].add(probability,
                          {of_p.inherited * probability,
                           noise + if_flushed(probability, noise, attention_.smallest_weight)},
                          scaling);
            if (ports_.dbias) {
                const Dims& strides = dbias_strides_;
                dbias_[(head.batch - tile_.first[0]) * strides[0] +
                       (head.index - tile_.first[1]) * strides[1] + query * strides[2] +
                       (band.first + i) * strides[3]] +=
                    {gradient, uncertainty.inherited + 2 * uncertainty.noise};
            }
        }
    }

    const Attention& attention_;
    const op::Sdpa& sdpa_;
    op::Sdpa::Gradients ports_;
    double o_roundoff_;
    Summation dot_product_;
    const Box& tile_;
    HeadSizes keys_;  // Of the current head.
    HeadSizes values_;
    std::optional<Gradient> dq_;
    std::optional<Gradient> dk_;
    std::optional<Gradient> dv_;
    Box dbias_box_;
    std::vector<Bounded> dbias_;
    Dims dbias_strides_;
};

}  // namespace

void attend_backward(const Attention& attention) {
    const op::Sdpa& sdpa = attention.sdpa;
    const Evaluation& evaluation = attention.evaluation;
    const Summation dot_product = attention.products.on_units(
        evaluation.dims(sdpa.o)[3],
        evaluation.distribution(sdpa.backward->d_o).times(evaluation.distribution(sdpa.v)));
    Dims tile = attention.dims;
    tile[0] = 1;
    tile[1] /= std::gcd(evaluation.dims(sdpa.k)[1], evaluation.dims(sdpa.v)[1]);
    for (std::size_t axis = 0; sdpa.backward->dbias && axis < 2; ++axis) {
        const bool is_shared = with_rank(evaluation.dims(*sdpa.backward->dbias), tile.size())[axis] == 1;
        tile[axis] = is_shared ? attention.dims[axis] : tile[axis];
    }
    evaluation.for_each_tile(Grid(attention.dims, tile),
                             [&](const Box& heads) { Backward(attention, dot_product, heads).run(); });
}

}  // namespace claimgate::numerics
