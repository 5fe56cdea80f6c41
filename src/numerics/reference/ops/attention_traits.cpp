#include <numeric>
#include <utility>

#include "graph/batches.hpp"
#include "numerics/reference/ops/attention.hpp"
#include "tensor/random.hpp"

// What attention needs of its inputs, and which of them break its kernels.
namespace claimgate::numerics {
namespace {

// It loses nearly half a step in tf32 and in half, and nearly half a step of bfloat16 too.
constexpr double between_bfloat16s = 1027.45 / 1024;

// Of Sdpa::other_features(), those that the reference has in both directions, and those that it has forwards.
constexpr std::array<std::string_view, 2> features_both_ways{"alibi_mask", "sink_token"};
constexpr std::array<std::string_view, 12> forward_features{
    "cu_seq_len_q", "cu_seq_len_kv", "page_table_k", "page_table_v", "descale_q", "descale_k",
    "descale_v",    "descale_s",     "scale_s",      "scale_o",      "amax_s",    "amax_o"};

Feature missing_in_lengths(const op::Sdpa& sdpa, const NodeView& view) {
    const double batches = view.extent(sdpa.q, 0);
    int sides_with_lengths = 0;
    for (const op::Sequences& side : {sdpa.query_side(), sdpa.key_side()}) {
        const op::Port& totals = side.cumulative_lengths;
        if (side.lengths && totals) {
            return "attention with both plain and cumulative sequence lengths";
        }
        if ((side.lengths && view.elements(*side.lengths) != batches) ||
            (totals && (view.elements(*totals) != batches + 1 || batches > max_batches))) {
            return "attention whose sequence lengths are not one for each batch";
        }
        sides_with_lengths += side.lengths || totals ? 1 : 0;
    }
    return feature_if(sides_with_lengths == 1, "attention with only one of seq_len_q and seq_len_kv");
}

Feature missing_in_paging(const op::Sdpa& sdpa, const NodeView& view) {
    const op::Port of_k = sdpa.other("page_table_k");
    const op::Port of_v = sdpa.other("page_table_v");
    for (const auto& [cache, table] : {std::pair{sdpa.k, of_k}, {sdpa.v, of_v}}) {
        if (!table) {
            continue;
        }
        const Dims pages{view.dims(sdpa.q)[0], 1, with_rank(view.dims(*table), 4)[2], 1};
        if (view.dims(*table) != pages || !is_wide_integer(view.type(*table))) {
            return "a page table that is not [batch, 1, page, 1] in int32 or int64";
        }
        if (view.graph.tensor(cache).ragged_offsets || cache == sdpa.q ||
            (sdpa.k == sdpa.v && of_k != of_v)) {
            return "a paged cache that is also read in another way";
        }
    }
    const Dims& q = view.dims(sdpa.q);
    const Dims scores{q[0], q[1], q[2], key_capacity(sdpa, view.graph)};
    return feature_if(sdpa.attn_mask && broadcast(view.dims(*sdpa.attn_mask), scores) != scores,
                      "attention with a mask that does not fit its paged keys");
}

Feature missing_in_scales(const op::Sdpa& sdpa, const NodeView& view) {
    const Dims& q = view.dims(sdpa.q);
    for (const char* name : {"descale_q", "descale_k", "descale_v", "sink_token"}) {
        const Dims dims = with_rank(sdpa.other(name) ? view.dims(*sdpa.other(name)) : Dims(), 4);
        if (product(dims) != dims[0] * dims[1] || (dims[0] != 1 && dims[0] != q[0]) || q[1] % dims[1] != 0) {
            return sformat("attention whose {} is not one number for each batch and head, or for several",
                           name);
        }
    }
    for (const char* name : {"descale_s", "scale_s", "scale_o", "amax_s", "amax_o"}) {
        if (sdpa.other(name) && view.elements(*sdpa.other(name)) != 1) {
            return sformat("attention whose {} is not one number", name);
        }
    }
    return std::nullopt;
}

Feature missing_in_attention(const op::Sdpa& sdpa, const NodeView& view) {
    std::vector<std::string> others = sdpa.other_features();
    std::erase_if(others, [&](const std::string& name) {
        return std::ranges::count(features_both_ways, name) > 0 ||
               (!sdpa.backward && std::ranges::count(forward_features, name) > 0);
    });
    if (!others.empty()) {
        return "attention with " + join(others, " and ");
    }
    // Libraries disagree on what ALiBi means anywhere else.
    if (sdpa.alibi_mask && (sdpa.band().right.value_or(1) != 0 || sdpa.band().bottom_right)) {
        return "ALiBi in attention that is not causal from the top left";
    }
    for (const auto missing_in : {missing_in_lengths, missing_in_paging, missing_in_scales}) {
        if (Feature feature = missing_in(sdpa, view)) {
            return feature;
        }
    }
    return feature_if(sdpa.attn_mask && !is_floating(view.type(*sdpa.attn_mask)),
                      "attention with a mask that is not additive");
}

void add_length_fills(const op::Sequences& side, std::int64_t most, const NodeView& view,
                      DefaultFills& fills) {
    const std::int64_t least = divide_up(most, 2);
    fills.emplace_back(side.lengths, UniformFill{static_cast<double>(least), static_cast<double>(most)});
    if (const op::Port& port = side.cumulative_lengths; port && view.elements(*port) <= max_batches + 1) {
        ListFill totals{{0}};
        for (std::int64_t batch = 1; batch < product(view.dims(*port)); ++batch) {
            const std::int64_t length = least + Random(*port).below(most - least + 1, batch);
            totals.values.push_back(totals.values.back() + static_cast<double>(length));
        }
        fills.emplace_back(port, std::move(totals));
    }
}

// Blocks in no order. None comes twice until all have come, or the list is long.
ListFill shuffled_blocks(Uid table, std::int64_t blocks, const NodeView& view) {
    constexpr std::int64_t longest = 1 << 16;
    std::int64_t step = blocks / 3 + 1 + Random(table).below(blocks / 3 + 1, 0);
    while (std::gcd(step, blocks) != 1) {
        ++step;
    }
    ListFill fill;
    const std::int64_t count = std::min({blocks, product(view.dims(table)), longest});
    for (std::int64_t block = blocks - 1; std::ssize(fill.values) < count;
         block += block < step ? blocks - step : -step) {
        fill.values.push_back(static_cast<double>(block));
    }
    return fill;
}

DefaultFills fills_of_attention(const op::Sdpa& sdpa, const NodeView& view) {
    // It takes a weight of 1 to near the top of every fp8 type.
    constexpr double weight_scale = 128;
    DefaultFills fills{{sdpa.scale, UniformFill{0.1, 1}},
                       {sdpa.other("sink_token"), UniformFill{0, 4}},
                       {sdpa.other("scale_s"), ListFill{{weight_scale}}},
                       {sdpa.other("descale_s"), ListFill{{1 / weight_scale}}}};
    for (const char* name : {"descale_q", "descale_k", "descale_v", "scale_o"}) {
        fills.emplace_back(sdpa.other(name), UniformFill{1.25, 2});
    }
    add_length_fills(sdpa.query_side(), view.dims(sdpa.q)[2], view, fills);
    add_length_fills(sdpa.key_side(), key_capacity(sdpa, view.graph), view, fills);
    for (const auto& [cache, port] : {std::pair{sdpa.k, "page_table_k"}, {sdpa.v, "page_table_v"}}) {
        if (const op::Port table = sdpa.other(port)) {
            fills.emplace_back(table, shuffled_blocks(*table, view.dims(cache)[0], view));
        }
    }
    return fills;
}

void add_masks(const op::Sdpa& sdpa, const NodeView& view, Stress& stress) {
    const std::int64_t width = sdpa.attn_mask ? view.dims(*sdpa.attn_mask).back() : 1;
    // With a band or lengths, some row may lose every key. Backwards, its NaN may rightly reach all
    // gradients.
    const bool may_hide_a_row = sdpa.band().left || sdpa.band().right || sdpa.seq_len_kv;
    if (width == 1 || (sdpa.backward && may_hide_a_row)) {
        return;
    }
    const Draw at_the_start = rows_masked_at_the_start(width, 1);
    const auto at_the_end = [=](const ElementDraw& site) {
        return at_the_start({site.index + width - 1 - 2 * (site.index % width), site.fraction});
    };
    stress.rounds.push_back(
        {Pass::Masked, "a mask of minus infinity on the first keys", {{*sdpa.attn_mask, at_the_start}}});
    stress.rounds.push_back(
        {Pass::Masked, "a mask of minus infinity on the last keys", {{*sdpa.attn_mask, at_the_end}}});
    if (!sdpa.backward && may_hide_a_row) {
        stress.rounds.push_back(
            {Pass::NonFinite, "a mask that may hide every key of a row", {{*sdpa.attn_mask, at_the_start}}});
    }
}

// As loss scaling does, this keeps gradients that many keys share from being subnormal in half.
double size_of_gradients(const op::Sdpa& sdpa, const NodeView& view) {
    const double keys_for_a_query =
        static_cast<double>(key_capacity(sdpa, view.graph)) / std::sqrt(view.extent(sdpa.q, 2));
    return view.type(sdpa.backward->d_o) == DataType::Half
               ? std::clamp(binade(keys_for_a_query / 64), 1.0, 256.0)
               : 1;
}

void add_gradients(const op::Sdpa& sdpa, const NodeView& view, Stress& stress) {
    const Uid d_o = sdpa.backward->d_o;
    const double size = between_bfloat16s * size_of_gradients(sdpa, view);
    Round equal{Pass::LargeMean,
                "equal scores, and equal gradients",
                {{sdpa.q, uniform(0, 0)}, {d_o, uniform(size, size)}}};
    // A key and its value have one sign, which gives one sign to all the terms of dq.
    for (const Uid uid : std::set{sdpa.k, sdpa.v}) {
        if (uid != sdpa.q) {
            equal.draws.emplace_back(uid, [width = view.dims(uid)[3]](const ElementDraw& site) {
                return site.between(0.5, 1) * (site.index / width % 2 == 0 ? 1 : -1);
            });
        }
    }
    stress.rounds.push_back(std::move(equal));
    stress.rounds.push_back(tiny_values(view, d_o));
    stress.operands = {d_o};
    stress.pass_through_inputs.clear();
}

}  // namespace

Traits traits_of(const op::Sdpa& sdpa, const NodeView& view) {
    const double queries = view.extent(sdpa.q, 2);
    const auto keys = static_cast<double>(key_capacity(sdpa, view.graph));
    DefaultFills fills = fills_of_attention(sdpa, view);
    if (sdpa.backward && view.type(sdpa.backward->d_o) == DataType::Half) {
        const double reach = size_of_gradients(sdpa, view);
        fills.emplace_back(sdpa.backward->d_o, UniformFill{-reach, reach});
    }
    ForwardPass forward;
    if (op::Sdpa twin = sdpa; std::exchange(twin.backward, std::nullopt)) {
        forward = {twin, std::vector<op::Port>{sdpa.o, sdpa.stats}};
    }
    // A tile holds the scores of a query. Backward, it also holds its heads' gradients, with their weights.
    constexpr double doubles_per_key = 4;
    constexpr double doubles_per_gradient = 3;
    const double heads = view.extent(sdpa.q, 0) * view.extent(sdpa.q, 1);
    Cost cost{(view.elements(sdpa.q) + view.elements(sdpa.o)) * keys, doubles_per_key * keys,
              heads * queries};
    if (sdpa.backward) {
        const op::Port& dbias = sdpa.backward->dbias;
        cost.tiles = heads;
        cost.doubles += doubles_per_gradient * (queries + keys) *
                        (view.extent(sdpa.q, 3) + view.extent(sdpa.v, 3) + doubles_per_key);
        cost.doubles += dbias ? 2 * doubles_per_gradient * view.elements(*dbias) : 0;
    }
    return {missing_in_attention(sdpa, view),
            fills,
            forward,
            OnIntegers(),
            cost,
            UpstreamTolerance{1e-5, 1e-2, 1e-2},
            sdpa.seq_len_q || !sdpa.other_inputs.empty() || sdpa.left_bound.value_or(1) == 0};
}

Stress stress_of(const op::Sdpa& sdpa, const NodeView& view) {
    const std::int64_t features = view.dims(sdpa.q)[3];
    const std::int64_t keys = view.dims(sdpa.k)[2];  // Of a batch, or of a block.
    const double scale =
        std::abs(sdpa.scale ? view.graph.tensor(*sdpa.scale).baked.value_or(BakedValue{0.5}).number
                            : sdpa.scale_value.value_or(1 / std::sqrt(features)));
    Stress stress{.operands = {sdpa.q}, .pass_through_inputs = {sdpa.v}};
    // The first feature sets each key's score, whatever the query, and the others add what they usually do.
    const auto add_scores = [&](std::string_view what, double reach,
                                const std::function<double(std::int64_t)>& share, const Draw& value = {}) {
        const double size = binade(std::sqrt(reach / scale));
        const auto query = [=](const ElementDraw& site) {
            return site.index % features == 0 ? size : site.between(-1, 1);
        };
        const auto key = [=](const ElementDraw& site) {
            return site.index % features == 0 ? share(site.index / features % keys) * reach / scale / size
                                              : site.between(-1, 1);
        };
        if (scale > 0 && 2 * size <= fitting_size(view, sdpa.k, infinity)) {
            stress.rounds.push_back({Pass::LargeValues, what, {{sdpa.q, query}, {sdpa.k, key}}});
            if (value && sdpa.v != sdpa.k && sdpa.v != sdpa.q) {
                stress.rounds.back().draws.emplace_back(sdpa.v, value);
            }
        }
    };
    // Where the saved sums are narrow, larger scores would lose all that they say.
    const bool has_coarse_stats =
        sdpa.backward && element_size(view.type(*sdpa.stats)) < element_size(DataType::Float);
    const double hundreds = has_coarse_stats ? 20 : 200;
    add_scores("scores in the hundreds", hundreds, [](std::int64_t) { return 1; });
    add_scores("scores far below zero", hundreds, [](std::int64_t) { return -1; });
    // Large scores show operands that were narrowed. Where they may be, the bound is tighter around zero.
    const double top = is_narrower_than_float(view.type(sdpa.k)) || !view.engine.allowances.empty() ? 0 : 1;
    add_scores("scores that rise from key to key", hundreds / 4, [=](std::int64_t key) {
        // The last few rise steeply, so that each of those counts however many there are.
        const auto to_go = static_cast<double>(keys - 1 - key);
        return top - 0.9 * to_go / static_cast<double>(keys) - 0.1 * std::min(to_go / 8, 1.0);
    });
    add_scores(
        "a first key far above the rest", hundreds, [](std::int64_t key) { return key == 0 ? 1 : -1; },
        [](const ElementDraw& site) { return std::copysign(between_bfloat16s, site.between(-1, 1)); });
    if (const op::Port sink = sdpa.other("sink_token"); sink && !sdpa.backward) {
        stress.rounds.insert(
            stress.rounds.begin(),
            {Pass::LargeValues, "sinks far above and below the scores", {{*sink, [](const ElementDraw& site) {
                                                                              return static_cast<double>(
                                                                                  site.index % 2 * 240 - 120);
                                                                          }}}});
    }
    add_masks(sdpa, view, stress);
    if (sdpa.backward) {
        add_gradients(sdpa, view, stress);
        return stress;
    }
    // Past a finite mask, and past the largest half before the scale.
    const double thousands = std::max(2e4, 7e4 * std::min(scale, 0.5));
    add_scores("a last key with a score in the tens of thousands", thousands,
               [=](std::int64_t key) { return key == keys - 1 ? 1 : -1; });
    const double size = fitting_size(view, sdpa.v, fitting_size(view, sdpa.o, beyond_half));
    stress.rounds.push_back(
        {Pass::LargeMean, "large values of one sign", {{sdpa.v, uniform(size / 4, size)}}});
    stress.rounds.push_back(tiny_values(view, sdpa.v));
    if (sdpa.attn_mask && view.dims(*sdpa.attn_mask).back() > 1) {
        const auto hiding_half = [width = view.dims(*sdpa.attn_mask).back()](const ElementDraw& site) {
            return site.index % width < width / 2 ? -1e4 : site.between(-1, 1);
        };
        stress.rounds.push_back(
            {Pass::LargeValues, "a mask of -10,000 on the first keys", {{*sdpa.attn_mask, hiding_half}}});
    }
    return stress;
}

}  // namespace claimgate::numerics
