#include "numerics/reference/ops/attention.hpp"

#include <bit>
#include <utility>

#include "base/checked.hpp"

namespace claimgate::numerics {
namespace {

// Attention holds the scores of a few queries at a time: this many, or those of one query.
constexpr std::int64_t scores_per_block = 1 << 20;
constexpr std::int64_t most_queries_per_block = 32 * tile_rows;
constexpr std::int64_t keys_per_slice = 512;

std::vector<Range> cut_into(Range range, std::int64_t most) {
    std::vector<Range> pieces;
    const std::int64_t size =
        divide_up(range.size(), std::max<std::int64_t>(divide_up(range.size(), most), 1));
    for (std::int64_t first = range.first; first < range.end; first += size) {
        pieces.push_back({first, std::min(first + size, range.end)});
    }
    return pieces;
}

Extent larger(const Extent& a, const Extent& b) {
    return {std::max(a.norm1, b.norm1), std::max(a.norm2, b.norm2), std::max(a.largest, b.largest)};
}

Bounded scale_of(const op::Sdpa& sdpa, const Evaluation& evaluation) {
    if (sdpa.scale) {
        return evaluation.operands.read_scalar(*sdpa.scale);
    }
    if (sdpa.scale_value) {
        return {*sdpa.scale_value};
    }
    const auto features = static_cast<double>(evaluation.tensor(sdpa.q).dims[3]);
    return {evaluation.settings.sdpa == SdpaMeaning::Earlier ? 1 / std::sqrt(features) : 1};
}

op::Band band_of(const op::Sdpa& sdpa, SdpaMeaning meaning) {
    op::Band band = sdpa.band();
    if (band.left && meaning == SdpaMeaning::Later) {
        if (*band.left == 0) {
            throw Error("a left_bound of 0 keeps no key under the later SDPA meaning");
        }
        --*band.left;
    }
    return band;
}

Dims lengths_of(const op::Sequences& side, std::int64_t batches, std::int64_t most,
                const Evaluation& evaluation) {
    Dims lengths(batches, most);
    const op::Port port = side.lengths ? side.lengths : side.cumulative_lengths;
    if (!port) {
        for (const Uid uid : side.tensors) {
            if (const Tensor& tensor = evaluation.tensor(uid); tensor.ragged_offsets && tensor.batches) {
                return tensor.batches->lengths;
            }
        }
        return lengths;
    }
    const std::vector<Bounded> list =
        evaluation.operands.read_list(*port, {0, product(evaluation.dims(*port))});
    for (std::int64_t batch = 0; batch < batches; ++batch) {
        const double length = side.lengths ? list[batch].value : list[batch + 1].value - list[batch].value;
        if (std::isnan(length) || length < 0 || length > static_cast<double>(most)) {
            throw Error(sformat("{} {} {}, which is not a length from 0 to {}",
                                evaluation.tensor(*port).label(), side.lengths ? "holds" : "steps by", length,
                                most));
        }
        lengths[batch] = static_cast<std::int64_t>(length);
    }
    return lengths;
}

// Entries past a batch's last key are never read, and may hold anything.
std::vector<Dims> pages_of(Uid table, const Dims& cache, const Dims& key_counts,
                           const Evaluation& evaluation) {
    std::vector<Dims> pages(key_counts.size());
    for (std::int64_t batch = 0; batch < std::ssize(pages); ++batch) {
        const Range used =
            Range{0, divide_up(key_counts[batch], cache[2])}.shifted(batch * evaluation.dims(table)[2]);
        for (const Bounded& block : evaluation.operands.read_list(table, used)) {
            if (block.value < 0 || block.value >= static_cast<double>(cache[0])) {
                throw Error(sformat("{} holds {}, which is not a block from 0 to {}",
                                    evaluation.tensor(table).label(), block.value, cache[0] - 1));
            }
            pages[batch].push_back(static_cast<std::int64_t>(block.value));
        }
    }
    return pages;
}

DataType weight_type_of(const op::Sdpa& sdpa, const Evaluation& evaluation, const SumRules& rules) {
    DataType type = evaluation.tensor(sdpa.v).type;
    for (const DataType other : {sdpa.mma_core_type, rules.narrows_to_half ? DataType::Half : type}) {
        type = is_floating(other) && format_of(other).roundoff > format_of(type).roundoff ? other : type;
    }
    return type;
}

}  // namespace

Scores::Scores(Range query_range, Range key_range)
    : queries(query_range),
      keys(key_range),
      // Rows a power of two apart would compete for the same cache sets.
      rows_(progression(queries.size(), keys.size() + 8)),
      columns_(progression(keys.size(), 1)),
      values_(queries.size() * (keys.size() + 8)) {}

void Scores::clear_outside(std::int64_t query, Range band) {
    std::ranges::fill(row(query, {keys.first, band.first}), 0);
    std::ranges::fill(row(query, {band.end, keys.end}), 0);
}

void Weights::add(double weight, const Uncertainty& uncertainty, double its_scaling) {
    scaling = std::max(scaling, its_scaling);
    values.add(std::abs(weight));
    noise.add(uncertainty.noise);
    inherited += uncertainty.inherited;
    ++count;
}

Attention::Attention(const op::Sdpa& op, const Evaluation& of_node)
    : sdpa(op),
      evaluation(of_node),
      arithmetic(evaluation.arithmetic),
      dims(evaluation.dims(sdpa.q)),
      scale(scale_of(sdpa, evaluation)),
      products(evaluation, sdpa.q, sdpa.k),
      weight_type(weight_type_of(sdpa, evaluation, products.rules())),
      weight_roundoff(arithmetic.roundoff_of(weight_type)),
      smallest_weight(products.rules().flushes_operands && has_16_bits(weight_type)
                          ? format_of(weight_type).smallest_normal
                          : 0),
      band_(band_of(sdpa, evaluation.settings.sdpa)),
      query_counts_(lengths_of(sdpa.query_side(), dims[0], dims[2], evaluation)),
      key_counts_(
          lengths_of(sdpa.key_side(), dims[0], key_capacity(sdpa, evaluation.operands.graph()), evaluation)),
      weight_scale_(std::abs(number_of({0, 0}, "scale_s").value)),
      block_size_(std::clamp<std::int64_t>(scores_per_block / key_capacity(sdpa, evaluation.operands.graph()),
                                           1, most_queries_per_block)) {
    for (const auto& [cache, port] : {std::pair{sdpa.k, "page_table_k"}, {sdpa.v, "page_table_v"}}) {
        if (const op::Port table = sdpa.other(port)) {
            pages_[cache] = pages_of(*table, evaluation.dims(cache), key_counts_, evaluation);
        }
    }
    const Distribution of_q = evaluation.distribution(sdpa.q);
    const Distribution of_k = evaluation.distribution(sdpa.k);
    dot_product_ = products.on_units(dims[3], products.distribution());
    const double of_gradients = sdpa.backward ? evaluation.distribution(sdpa.backward->d_o).repeats : 0;
    repeats_ = std::max(of_q.repeats, of_k.repeats) *
               std::max(evaluation.distribution(sdpa.v).repeats, of_gradients);
    if (sdpa.attn_mask) {
        evaluation.operands.read_each(*sdpa.attn_mask, [&](const Array& part) {
            mask_error_ = part.errors.empty() ? 0 : std::max(mask_error_, std::ranges::max(part.errors));
            return !part.errors.empty();
        });
    }
}

Bounded Attention::number_of(Head head, std::string_view port, double absent) const {
    const op::Port uid = sdpa.other(port);
    if (!uid) {
        return {absent};
    }
    const Dims own = with_rank(evaluation.dims(*uid), dims.size());
    const std::int64_t at = head.batch % own[0] * own[1] + head.index / (dims[1] / own[1]);
    return evaluation.operands.read_list(*uid, {at, at + 1}).front();
}

Bounded Attention::scale_of_scores(Head head) const {
    if (!sdpa.other("descale_q") && !sdpa.other("descale_k")) {
        return scale;
    }
    return arithmetic.rounded(scale * number_of(head, "descale_q") * number_of(head, "descale_k"), 2);
}

Box Attention::box_of(Uid uid, Head head, Range positions) const {
    const Dims& whole = evaluation.dims(uid);
    return {Dims{head.batch, head.index / (dims[1] / whole[1]), positions.first, 0},
            Dims{1, 1, positions.size(), whole[3]}};
}

Positions Attention::read(Uid uid, Head head, Range positions) const {
    const Box box = box_of(uid, head, positions);
    if (!pages_.contains(uid)) {
        return Positions(products.read(uid, box, packed_strides(box.dims)));
    }
    const std::int64_t slots = evaluation.dims(uid)[2];
    Array gathered = Array::allocate(box.dims, packed_strides(box.dims));
    for (std::int64_t page = positions.first / slots; page * slots < positions.end; ++page) {
        const Range wanted = positions.within({page * slots, (page + 1) * slots});
        const Head in_block{pages_.at(uid)[head.batch][page], head.index};
        place(products.read(uid, box_of(uid, in_block, wanted.shifted(-page * slots))),
              {0, 0, wanted.first - positions.first, 0}, gathered);
    }
    return Positions(std::move(gathered));
}

HeadSizes Attention::measure(Uid uid, Head head, std::int64_t count) const {
    Line envelope;
    LineSizes features(evaluation.dims(uid)[3]);
    for (const Range slice : cut_into({0, count}, keys_per_slice)) {
        const Positions positions = read(uid, head, slice);
        features.add(positions.lines().transposed());
        for (const Line& line : positions.measure()) {
            envelope = {larger(envelope.values, line.values), larger(envelope.errors, line.errors)};
        }
    }
    return {count, envelope, features.all()};
}

std::vector<Range> Attention::blocks_of(Range queries) const {
    return cut_into(queries, block_size_);
}

void Attention::multiply(const Positions& rows, Uid keys, Head head, Scores& scores) const {
    for (const Range slice : cut_into(scores.keys, keys_per_slice)) {
        evaluation.multiply(rows.view(), read(keys, head, slice).view().transposed(), scores.matrix(slice));
    }
}

void Attention::weigh(const Scores& weights, Uid keys, Head head, const Matrix<double>& sums) const {
    for (const std::int64_t row : sums.rows) {
        std::fill_n(sums.data + row, sums.columns.size(), 0);
    }
    for (const Range slice : cut_into(weights.keys, keys_per_slice)) {
        evaluation.multiply(weights.view(slice), read(keys, head, slice).view(), sums, Update::Accumulate);
    }
}

Range Attention::band(Head head, std::int64_t query) const {
    const std::int64_t keys = key_count(head);
    if (query >= query_count(head)) {
        return {keys, keys};
    }
    const std::int64_t diagonal = query + (band_.bottom_right ? keys - query_count(head) : 0);
    const std::int64_t open = keys + dims[2];
    const auto clamped = [&](std::int64_t key) { return std::clamp<std::int64_t>(key, 0, keys); };
    return {clamped(diagonal - std::min(band_.left.value_or(open), open)),
            clamped(diagonal + std::min(band_.right.value_or(open), open) + 1)};
}

Scores Attention::scores(Head head, Range queries) const {
    // Both ends of the band only move forwards.
    Scores scores(queries, {band(head, queries.first).first, band(head, queries.end - 1).end});
    Positions scaled = read(sdpa.q, head, queries);
    const double factor = scale_of_scores(head).value;
    for (double& feature : scaled.array.values) {
        feature *= factor;
    }
    multiply(scaled, sdpa.k, head, scores);
    // Only a mask hides a key. Kernels differ on a product that is infinite.
    for (std::int64_t query = queries.first; query < queries.end; ++query) {
        vectorized([row = scores.row(query, scores.keys)] {
            for (double& score : row) {
                score = std::abs(score) == infinity ? unknown.value : score;
            }
        });
    }
    if (sdpa.attn_mask && scores.keys.size() > 0) {
        add_mask(head, scores);
    }
    if (sdpa.alibi_mask) {
        add_alibi(head, scores);
    }
    return scores;
}

double Attention::alibi_slope(Head head) const {
    // Heads past the largest power of two take slopes that lie between those of the others.
    const auto whole = static_cast<double>(std::bit_floor(static_cast<std::uint64_t>(dims[1])));
    const auto index = static_cast<double>(head.index);
    return std::exp2(-8 * (index < whole ? index + 1 : index - whole + 0.5) / whole);
}

void Attention::add_alibi(Head head, Scores& scores) const {
    const double slope = alibi_slope(head);
    for (std::int64_t query = scores.queries.first; query < scores.queries.end; ++query) {
        std::int64_t key = scores.keys.first;
        for (double& score : scores.row(query, scores.keys)) {
            score += slope * static_cast<double>(key++ - query);
        }
    }
}

void Attention::add_mask(Head head, Scores& scores) const {
    const Box box = box_of(sdpa.q, head, scores.queries).with(3, scores.keys);
    const Array mask =
        evaluation.operands.read(*sdpa.attn_mask, box.projected(evaluation.dims(*sdpa.attn_mask)));
    const Dims strides = broadcast_strides(mask.dims, mask.strides, 4);
    for (std::int64_t query = scores.queries.first; query < scores.queries.end; ++query) {
        std::int64_t at = (query - scores.queries.first) * strides[2];
        for (double& score : scores.row(query, scores.keys)) {
            score += mask.values[at];
            at += strides[3];
        }
    }
}

Uncertainty Attention::exponent_error(Head head, const Line& query, const Line& keys, double shift,
                                      std::int64_t count) const {
    const Bounded factor = scale_of_scores(head);
    const double magnitude = dot_limit(query.values, keys.values);
    const Bounded inherited = Bounded{magnitude, query.error_against(keys)} * factor;
    // Weighted by their probabilities, scores are no further than log(count) below the shift.
    const double size = inherited.magnitude + std::abs(shift) + std::log(static_cast<double>(count));
    double noise = factor.magnitude * dot_product_.error({magnitude}) + 3 * arithmetic.roundoff() * size +
                   arithmetic.function_error();
    if (sdpa.alibi_mask) {
        // The slope is a power. And a kernel may count keys from the first, and not from the query.
        noise += arithmetic.function_error() * size +
                 3 * arithmetic.roundoff() * alibi_slope(head) * static_cast<double>(key_count(head));
    }
    return {std::expm1(inherited.error + mask_error_), std::expm1(noise)};
}

ScoreRounding Attention::score_rounding(Head head, std::span<const double> query, const HeadSizes& keys,
                                        double shift) const {
    const double of_a_step = arithmetic.step_roundoff(evaluation.tensor(sdpa.q).type);
    const double roundoff = products.rules().narrowing + products.rules().splitting + of_a_step;
    if (roundoff == 0) {
        return {};
    }
    // The largest that each feature's term can be, and the feature for which that is largest.
    const double factor = scale_of_scores(head).magnitude;
    Norms terms;
    const Extent* leading = &keys.features.front().values;
    for (std::size_t i = 0; i < query.size(); ++i) {
        const double term = factor * std::abs(query[i]) * keys.features[i].values.largest;
        leading = term > terms.largest ? &keys.features[i].values : leading;
        terms.add(term);
    }
    const double others = std::sqrt(std::max(0.0, terms.squares - terms.largest * terms.largest));
    // Keys whose scores are further below the shift than this have next to no weight.
    const double depth = std::log(static_cast<double>(keys.count)) + 4 * others;
    const bool is_the_same_in_all =
        terms.largest > depth &&
        leading->norm1 >= static_cast<double>(keys.count) * leading->largest * (1 - 1e-9);
    const double of_leading = std::min(terms.largest, std::abs(shift) + depth);
    const double shared = is_the_same_in_all ? of_leading : std::min(terms.sum, std::abs(shift) - depth);
    const auto with_leading = [&](double term) {
        return roundoff * (1.25 * others + (is_the_same_in_all ? 0 : term));
    };
    // q and k may each take the root of the scale.
    return {(roundoff + of_a_step) * std::max(shared, 0.0), with_leading(of_leading),
            with_leading(2 * terms.largest)};
}

WeightedSums Attention::weighted_sums(const Weights& weights) const {
    const auto count = static_cast<double>(weights.count);
    const Distribution distribution{repeats_, std::max(spread_of(weights.values, count), 0.5)};
    return {.values = Extent::of(weights.values),
            .noise = Extent::of(weights.noise),
            .inherited = weights.inherited,
            .scatter = scatter_factor(weights.count, repeats_),
            .roundoff = weight_roundoff + weights.scaling,
            .underflow = format_of(weight_type).half_spacing(0) * (arithmetic.shortcuts.truncates ? 2 : 1) /
                         weight_scale_ *
                         std::min(count, std::sqrt(count) * scatter_factor(weights.count, repeats_)),
            .summation = products.summation(weights.count, distribution)};
}

std::vector<Box> live_boxes(const op::Sdpa& sdpa, Uid cache, const Evaluation& evaluation) {
    const Box whole = Box::whole(evaluation.dims(cache));
    const Dims counts = lengths_of(sdpa.key_side(), evaluation.dims(sdpa.q)[0],
                                   key_capacity(sdpa, evaluation.operands.graph()), evaluation);
    const op::Port table = sdpa.other(cache == sdpa.k ? "page_table_k" : "page_table_v");
    const std::vector<Dims> pages =
        table ? pages_of(*table, whole.dims, counts, evaluation) : std::vector<Dims>();
    std::vector<Box> boxes;
    for (std::int64_t batch = 0; batch < std::ssize(counts); ++batch) {
        std::int64_t left = counts[batch];
        for (const std::int64_t block : table ? pages[batch] : Dims{batch}) {
            boxes.push_back(whole.with(0, {block, block + 1}).with(2, {0, std::min(left, whole.dims[2])}));
            left -= whole.dims[2];
        }
    }
    return boxes;
}

std::int64_t key_capacity(const op::Sdpa& sdpa, const Graph& graph) {
    const auto capacity = [&](Uid cache, std::string_view port) {
        const std::int64_t slots = graph.tensor(cache).dims[2];
        const op::Port table = sdpa.other(port);
        if (!table) {
            return slots;
        }
        const std::int64_t pages = graph.tensor(*table).element_count() / graph.tensor(*table).dims[0];
        const std::int64_t room = checked_multiply(pages, slots);
        return std::clamp<std::int64_t>(sdpa.max_seq_len_kv.value_or(room), 1, room);
    };
    return std::min(capacity(sdpa.k, "page_table_k"), capacity(sdpa.v, "page_table_v"));
}

void evaluate(const op::Sdpa& sdpa, Evaluation& evaluation) {
    evaluation.doubt_non_finite_from(sdpa.q);
    evaluation.doubt_non_finite_from(sdpa.k);
    evaluation.doubt_non_finite_from(sdpa.v);
    if (sdpa.backward) {
        evaluation.doubt_non_finite_from(sdpa.backward->d_o);
    }
    const Attention attention(sdpa, evaluation);
    return sdpa.backward ? attend_backward(attention) : attend_forward(attention);
}

}  // namespace claimgate::numerics
