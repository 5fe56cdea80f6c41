#pragma once

#include "numerics/reference/ops/contraction.hpp"
#include "numerics/reference/ops/ops.hpp"

// What the two directions of attention share. Both take a block of queries at a time against the keys
// in its band, so memory grows with the sequence and not with its square.
namespace claimgate::numerics {

// A batch, and a head of the queries.
struct Head {
    std::int64_t batch;
    std::int64_t index;
};

// Some positions of one head, each with all its features.
class Positions {
public:
    explicit Positions(Array packed)
        : array(std::move(packed)),
          rows_(progression(array.dims[2], array.dims[3])),
          features_(progression(array.dims[3], 1)) {}

    std::int64_t features() const { return array.dims[3]; }
    Lines lines() const { return {array, rows_, features_}; }
    Matrix<const double> view() const { return lines().matrix(); }
    // `rows` count from the first that it has.
    Matrix<double> matrix(Range rows) {
        return {array.values.data(), std::span(rows_).subspan(rows.first, rows.size()), features_};
    }
    std::span<const double> row(std::int64_t position) const {
        return std::span(array.values).subspan(rows_[position], features_.size());
    }
    std::vector<Line> measure() const { return LineSizes(rows_.size()).add(lines()).all(); }

    Array array;

private:
    Offsets rows_;
    Offsets features_;
};

// What the bounds need to know of all the positions of one head.
struct HeadSizes {
    std::int64_t count = 0;
    Line envelope;  // As large as any position, in each norm.
    std::vector<Line> features;
};

// A number for each query of a block and each key that any of them sees.
class Scores {
public:
    Scores(Range query_range, Range key_range);

    // The columns of some of its keys.
    Matrix<double> matrix(Range some) { return {values_.data(), rows_, columns_of(some)}; }
    Matrix<const double> view(Range some) const { return {values_.data(), rows_, columns_of(some)}; }
    std::span<double> row(std::int64_t query, Range band) {
        return {values_.data() + rows_[query - queries.first] + (band.first - keys.first),
                static_cast<std::size_t>(band.size())};
    }
    void clear_outside(std::int64_t query, Range band);

    Range queries;
    Range keys;

private:
    std::span<const std::int64_t> columns_of(Range some) const {
        return std::span(columns_).subspan(some.first - keys.first, some.size());
    }

    Offsets rows_;
    Offsets columns_;
    Buffer<double> values_;
};

// An error that comes from the operands, and may have one sign throughout; and one from rounding.
struct Uncertainty {
    double inherited = 0;
    double noise = 0;
};

// The probabilities, or gradients of scores, by which one sum weighs its terms.
struct Weights {
    Norms values;
    Norms noise;           // Of each weight.
    double inherited = 0;  // Of all together.
    std::int64_t count = 0;
    double scaling = 0;  // A relative error that they may all share.

    void add(double weight, const Uncertainty& uncertainty, double its_scaling);
};

// How far the scores of one query move if q or k is rounded, as it is or with the scale multiplied in.
struct ScoreRounding {
    double shared = 0;  // The same for every key that has any weight.
    double each = 0;    // Of those keys.
    double any = 0;     // Of any key, besides what is shared.
};

// The standard deviation of `count` magnitudes, over their mean.
inline double spread_of(const Norms& norms, double count) {
    return std::sqrt(std::max(0.0, count * norms.squares / (norms.sum * norms.sum) - 1));
}

// Bounds the sums that weigh any terms by one set of weights.
struct WeightedSums {
    Extent values;
    Extent noise;
    double inherited;
    double scatter;
    double roundoff;   // Equal weights are all rounded alike, which scales the sum.
    double underflow;  // Small weights are rounded to a subnormal's step.
    Summation summation;

    double error(double sum, const Line& terms) const {
        const Extent& sizes = terms.values;
        const double from_operands =
            inherited * (sizes.largest + terms.errors.largest) + dot_limit(values, terms.errors);

        const double from_weights = std::min(dot_limit(noise, sizes), scatter * norm_limit(noise, sizes)) +
                                    roundoff * std::abs(sum) + underflow * sizes.largest;
        return summation.error({sum, from_operands + from_weights, dot_limit(values, sizes)},
                               norm_limit(values, sizes));
    }
};

class Attention {
public:
    Attention(const op::Sdpa& op, const Evaluation& of_node);

    const op::Sdpa& sdpa;
    const Evaluation& evaluation;
    const Arithmetic& arithmetic;
    const Dims& dims;  // Of q.
    Bounded scale;     // As the node gives it.
    Sums products;
    // Probabilities and their gradients may be rounded to this before they are multiplied.
    DataType weight_type;
    double weight_roundoff;
    double smallest_weight;  // That the matrix units do not take for zero.

    std::int64_t query_count(Head head) const { return query_counts_[head.batch]; }
    std::int64_t key_count(Head head) const { return key_counts_[head.batch]; }
    // One of other_inputs that holds a number for each head, or for several; `absent` if it is not in use.
    Bounded number_of(Head head, std::string_view port, double absent = 1) const;
    // Includes the factors that undo the scaling of fp8 operands.
    Bounded scale_of_scores(Head head) const;
    // The keys that a query sees.
    Range band(Head head, std::int64_t query) const;

    // In a tensor of [batch, head, position, feature], which may have fewer heads than q.
    Box box_of(Uid uid, Head head, Range positions) const;
    Positions read(Uid uid, Head head, Range positions) const;
    HeadSizes measure(Uid uid, Head head, std::int64_t count) const;
    // The place of a query in row-major order, as the stats have it.
    std::int64_t row_of(Head head, std::int64_t query) const {
        return (head.batch * dims[1] + head.index) * dims[2] + query;
    }

    // Cuts some queries into the blocks whose scores are held together.
    std::vector<Range> blocks_of(Range queries) const;
    // Scaled and masked, but not yet cut to each query's band.
    Scores scores(Head head, Range queries) const;
    // Sets each score to the dot product of its row of `rows` with its key's position in a tensor.
    void multiply(const Positions& rows, Uid keys, Head head, Scores& scores) const;
    // Sets each row of `sums` to the keys' positions in a tensor, weighed by that row of `weights`.
    void weigh(const Scores& weights, Uid keys, Head head, const Matrix<double>& sums) const;

    // The relative error of exp(score - shift), for a query against keys no larger than `keys`.
    Uncertainty exponent_error(Head head, const Line& query, const Line& keys, double shift,
                               std::int64_t count) const;
    ScoreRounding score_rounding(Head head, std::span<const double> query, const HeadSizes& keys,
                                 double shift) const;
    WeightedSums weighted_sums(const Weights& weights) const;

private:
    void add_mask(Head head, Scores& scores) const;
    void add_alibi(Head head, Scores& scores) const;
    double alibi_slope(Head head) const;

    op::Band band_;
    Dims query_counts_;
    Dims key_counts_;
    std::map<Uid, std::vector<Dims>> pages_;  // Of k and v, if they are paged: the blocks of each batch.
    double weight_scale_;                     // Weights are multiplied by it before they are rounded.
    std::int64_t block_size_;
    double mask_error_ = 0;
    double repeats_ = 0;  // Among the products of a weight and an element of v.
    Summation dot_product_;
};

// The boxes of k or of v that hold some batch's keys. A kernel must make no use of the rest.
std::vector<Box> live_boxes(const op::Sdpa& sdpa, Uid cache, const Evaluation& evaluation);

// How many keys a batch can have.
std::int64_t key_capacity(const op::Sdpa& sdpa, const Graph& graph);

void attend_forward(const Attention& attention);
void attend_backward(const Attention& attention);

}  // namespace claimgate::numerics
