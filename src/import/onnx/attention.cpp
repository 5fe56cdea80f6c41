// The ONNX ops of attention, and the rotary embeddings before it. Every operand is seen as [batch, head,
// position, feature]. Graphs have no slice and no concatenation, so gathers do that work.
#include <cmath>
#include <numeric>

#include "import/onnx/lowering.hpp"
#include "import/onnx/patterns.hpp"
#include "tensor/number_format.hpp"
#include "tensor/random.hpp"

namespace claimgate::importing {
namespace {

using enum PointwiseMode;

constexpr std::int64_t head_axis = 1, position_axis = 2, feature_axis = 3;

std::vector<double> tabulated(std::int64_t count, const auto& value_at) {
    constexpr std::int64_t longest_list = 1 << 17;
    require_expressible(count <= longest_list, "a list of its positions would be too long");
    std::vector<double> values(count);
    for (std::int64_t i = 0; i < count; ++i) {
        values[i] = static_cast<double>(value_at(i));
    }
    return values;
}

// Along one axis of four.
Uid listed_on(CaseBuilder& builder, const char* name, DataType type, std::int64_t axis, std::int64_t count,
              const auto& value_at) {
    Dims dims(4, 1);
    dims[axis] = count;
    return builder.listed(name, tabulated(count, value_at), {type, dims});
}

Uid picked(CaseBuilder& builder, Uid x, std::int64_t axis, std::int64_t count, const auto& index_at) {
    return builder.gather(
        x, builder.listed("indices", tabulated(count, index_at), {DataType::Int32, {count}}), axis);
}

Uid range_of(CaseBuilder& builder, Uid x, std::int64_t axis, std::int64_t first, std::int64_t count) {
    return picked(builder, x, axis, count, [&](std::int64_t i) { return first + i; });
}

// Along the positions.
Uid appended(CaseBuilder& builder, Uid past, Uid fresh) {
    const std::int64_t before = builder[past].dims[position_axis];
    const std::int64_t total = before + builder[fresh].dims[position_axis];
    const Uid old =
        picked(builder, past, position_axis, total, [&](std::int64_t i) { return std::min(i, before - 1); });
    const Uid added = picked(builder, fresh, position_axis, total,
                             [&](std::int64_t i) { return std::max(i, before) - before; });
    const Uid is_old = listed_on(builder, "is_past", DataType::Boolean, position_axis, total,
                                 [&](std::int64_t i) { return i < before; });
    const Uid all = builder.pointwise(BinarySelect, {old, added, is_old});
    builder[all].type = builder[past].type;
    return all;
}

// Of [batch, position, head and feature], or of what has four axes already.
Shape by_heads(const Dims& dims, std::int64_t heads) {
    if (dims.size() == 4) {
        return {.dims = dims, .strides = packed_strides(dims)};
    }
    require_expressible(dims.size() == 3 && heads > 0 && dims[2] % heads == 0,
                        "its operands are packed in another way");
    const std::int64_t depth = dims[2] / heads;
    return {.dims = {dims[0], heads, dims[1], depth}, .strides = {dims[1] * dims[2], depth, dims[2], 1}};
}

Uid read_heads(OnnxLowering& to, std::size_t index, const char* name, std::int64_t heads) {
    return to.read_as(index, name, by_heads(to.dims(index), heads));
}

void give_heads(OnnxLowering& to, Uid y) {
    to.give(y, 0, by_heads(to.result_dims(), to.builder[y].dims[head_axis]).strides);
}

// `cosines` and `sines` have one feature for each pair of those that turn, which come first.
Uid rotated(CaseBuilder& builder, Uid x, Uid cosines, Uid sines, bool is_interleaved) {
    const std::int64_t depth = builder[x].dims[feature_axis];
    const std::int64_t pairs = builder[cosines].dims[feature_axis];
    require_expressible(2 * pairs <= depth, "its caches are wider than its heads");
    const auto is_first = [&](std::int64_t i) { return is_interleaved ? i % 2 == 0 : i < pairs; };
    const auto pair_of = [&](std::int64_t i) { return (is_interleaved ? i / 2 : i) % pairs; };
    const auto twin_of = [&](std::int64_t i) {
        return i >= 2 * pairs ? i : i + (is_interleaved ? 1 : pairs) * (is_first(i) ? 1 : -1);
    };
    const Uid own = builder.pointwise(Mul, {x, picked(builder, cosines, feature_axis, depth, pair_of)});
    const Uid twin = picked(builder, x, feature_axis, depth, twin_of);
    const Uid sign = listed_on(builder, "sign", DataType::Float, feature_axis, depth,
                               [&](std::int64_t i) { return is_first(i) ? -1 : 1; });
    const Uid signed_twin = builder.pointwise(Mul, {twin, sign});
    const Uid other =
        builder.pointwise(Mul, {signed_twin, picked(builder, sines, feature_axis, depth, pair_of)});
    Uid y = builder.pointwise(Add, {own, other});
    if (2 * pairs < depth) {
        y = builder.pointwise(
            BinarySelect,
            {y, x, listed_on(builder, "turns", DataType::Boolean, feature_axis, depth, [&](std::int64_t i) {
                 return i < 2 * pairs;
             })});
    }
    builder[y].type = builder[x].type;
    return y;
}

// The caches have a row for each position, or else one for each token.
template <std::size_t Positions, std::size_t Cosines>
void rotary_embedding(OnnxLowering& to) {
    const OnnxNode& node = to.node();
    const std::int64_t pairs = to.dims(Cosines).at(to.dims(Cosines).size() - 1);
    const std::int64_t stated = node.integer("num_heads", 0);
    const Uid x = read_heads(to, 0, "x",
                             stated > 0 ? stated : to.dims(0).back() / std::max<std::int64_t>(2 * pairs, 1));
    const Dims dims = to.builder[x].dims;
    const std::int64_t turning = node.integer("rotary_embedding_dim", 0);
    require_expressible(2 * pairs == (turning > 0 ? turning : dims[feature_axis]),
                        "its caches do not fit its heads");
    const auto read_cache = [&](std::size_t index, const char* name) {
        if (!node.has_input(Positions)) {
            const Dims own = with_rank(to.dims(index), 3);
            return to.read_as(index, name, {.dims = {own[0], 1, own[1], own[2]}});
        }
        require_expressible(to.dims(Positions) == Dims{dims[0], dims[position_axis]},
                            "its positions are not one for each token");
        const Uid cache = to.read(index, name);
        return to.builder.gather(
            cache, to.read_as(Positions, "positions", {.dims = {dims[0], 1, dims[position_axis]}}), 0);
    };
    const Uid cosines = read_cache(Cosines, "cos");
    give_heads(to, rotated(to.builder, x, cosines, read_cache(Cosines + 1, "sin"),
                           node.integer("interleaved", 0) != 0));
}

void rotation_by_angles(OnnxLowering& to) {
    const Uid x = to.read(0, "x");
    const Uid angles =
        to.read_as(1, "freqs", {.dims = with_rank(to.node().integers("angles"), to.dims(0).size())});
    to.give(to.builder.add(op::Rope{x, angles, to.builder.result()}).y);
}

// What a flag for each key adds to its score. Runtimes differ on a row with no key, so the first always
// counts.
Uid additive_mask(CaseBuilder& builder, Uid flags, double hidden) {
    constexpr std::int64_t kinds_of_row = 3;
    constexpr double as_good_as_infinity = -1e30;
    if (const std::int64_t keys = builder[flags].dims.back(); !builder[flags].is_virtual) {
        builder.fill_with(
            flags, tabulated(std::min(kinds_of_row * keys, builder[flags].element_count()),
                             [&](std::int64_t i) { return i % keys == 0 || Random(keys).below(4, i) != 0; }));
    }
    const Uid zero = builder.constant_like("kept", 0, flags);
    return builder.pointwise(
        BinarySelect,
        {zero, builder.constant_like("hidden", hidden < as_good_as_infinity ? -infinity : hidden, flags),
         flags});
}

op::Port read_mask(OnnxLowering& to, std::size_t index) {
    if (!to.node().has_input(index)) {
        return std::nullopt;
    }
    const Uid mask = to.read_as(index, "mask", {.dims = with_rank(to.dims(index), 4)});
    return to.input(index).type() == DataType::Boolean ? additive_mask(to.builder, mask, -infinity) : mask;
}

// ONNX Runtime's: a length for each batch, or a flag for each key. `bias` is added to it.
op::Port padding_mask(OnnxLowering& to, std::size_t index, std::size_t bias, const Dims& keys) {
    CaseBuilder& builder = to.builder;
    const op::Port addend = read_mask(to, bias);
    if (!to.node().has_input(index)) {
        return addend;
    }
    const std::int64_t length = keys[position_axis];
    Uid flags = 0;
    if (to.dims(index) == Dims{keys[0]}) {
        const Uid lengths = to.read_as(index, "lengths", {.dims = {keys[0], 1, 1, 1}});
        builder.draw_from(lengths, 1, static_cast<double>(length));
        flags = builder.pointwise(
            CmpLt, {listed_on(builder, "positions", DataType::Int32, feature_axis, length, std::identity()),
                    lengths});
    } else {
        require_expressible(to.dims(index) == Dims{keys[0], length},
                            "its mask is of a form that is not imported");
        flags = to.read_as(index, "mask", {.dims = {keys[0], 1, 1, length}});
    }
    const Uid mask = additive_mask(builder, flags, to.node().number("mask_filter_value", -10000));
    return addend ? builder.pointwise(Add, {mask, *addend}) : mask;
}

struct Operands {
    Uid q, k, v;
};

// Puts the past before k and v, and gives both as outputs 1 and 2. Says how long the past is.
std::int64_t extend_caches(OnnxLowering& to, std::size_t past, Operands& operands) {
    const std::int64_t length = to.node().has_input(past) ? to.dims(past).at(position_axis) : 0;
    for (const auto& [offset, operand] : {std::pair{0, &operands.k}, {1, &operands.v}}) {
        if (length > 0) {
            *operand = appended(to.builder, to.read(past + offset, "past"), *operand);
        } else if (to.gives(1 + offset)) {
            *operand = to.builder.maybe_narrowed(*operand, to.input(0).type());
        }
        to.give(*operand, 1 + offset);
    }
    return length;
}

// With a past, a query's own key is counted from the last.
void attend(OnnxLowering& to, const Operands& operands, op::Port mask, bool is_causal, std::int64_t past) {
    const Dims q = to.builder[operands.q].dims;
    require_expressible(
        !is_causal || past == 0 || past + q[position_axis] == to.builder[operands.k].dims[position_axis],
        "its diagonal is in neither corner");
    require_expressible(to.node().number("softcap", 0) == 0, "graphs cannot cap its scores");
    // The scale is always spelled out, since upstream has had two defaults for it.
    const double stated = to.node().number("scale", 0);
    op::Sdpa sdpa{.q = operands.q,
                  .k = operands.k,
                  .v = operands.v,
                  .o = to.builder.result(),
                  .attn_mask = mask,
                  .scale_value = stated != 0 ? stated : 1 / std::sqrt(q[feature_axis])};
    if (is_causal) {
        sdpa.right_bound = 0;
        sdpa.alignment = past > 0 ? op::Sdpa::Alignment::BottomRight : op::Sdpa::Alignment::TopLeft;
    }
    const Uid y = to.builder.add(sdpa).o;
    to.node().op == fused_attention ? to.give(y) : give_heads(to, y);
}

// Through the transposes that the attribute of its name lists.
Uid pattern_operand(OnnxLowering& to, std::size_t index, const std::string& name) {
    const Dims strides = packed_strides(to.dims(index));
    Shape view;
    for (const std::int64_t axis : to.node().integers(name)) {
        view.dims.push_back(to.dims(index).at(axis));
        view.strides.push_back(strides.at(axis));
    }
    view.dims = with_rank(view.dims, 4);
    view.strides.insert(view.strides.begin(), 4 - view.strides.size(), product(view.dims));
    return to.read_as(index, name, view);
}

void attention_in_pieces(OnnxLowering& to) {
    const Operands operands{pattern_operand(to, 0, "q"), pattern_operand(to, 1, "k"),
                            pattern_operand(to, 2, "v")};
    attend(to, operands, read_mask(to, 3), to.node().integer("is_causal", 0) != 0, 0);
}

void standard_attention(OnnxLowering& to) {
    const OnnxNode& node = to.node();
    require_expressible(!node.has_input(6), "its key lengths are not imported");
    require_expressible(node.integer("softmax_precision", 1) == 1, "its softmax has a type of its own");
    const std::int64_t kv_heads = node.integer("kv_num_heads", 0);
    Operands operands{read_heads(to, 0, "q", node.integer("q_num_heads", 0)),
                      read_heads(to, 1, "k", kv_heads), read_heads(to, 2, "v", kv_heads)};
    const std::int64_t past = extend_caches(to, 4, operands);
    attend(to, operands, read_mask(to, 3), node.integer("is_causal", 0) != 0, past);
}

Operands split_heads(CaseBuilder& builder, Uid packed, std::int64_t heads, std::int64_t kv_heads) {
    return {range_of(builder, packed, head_axis, 0, heads),
            range_of(builder, packed, head_axis, heads, kv_heads),
            range_of(builder, packed, head_axis, heads + kv_heads, kv_heads)};
}

void require_no_inputs_from(const OnnxLowering& to, std::size_t first) {
    for (std::size_t index = first; index < to.node().inputs.size(); ++index) {
        require_expressible(!to.node().has_input(index), sformat("its input {} is not imported", index));
    }
}

void multi_head_attention(OnnxLowering& to) {
    CaseBuilder& builder = to.builder;
    require_no_inputs_from(to, 8);
    require_expressible(to.node().has_input(2), "its operands are packed in another way");
    const std::int64_t heads = to.node().integer("num_heads", 0);
    Operands operands{read_heads(to, 0, "q", heads), read_heads(to, 1, "k", heads),
                      read_heads(to, 2, "v", heads)};
    if (to.node().has_input(3)) {
        const Shape shape{.dims = {1, 3 * heads, 1, builder[operands.q].dims[feature_axis]}};
        require_expressible(to.dims(1).size() == 3 && product(shape.dims) == product(to.dims(3)),
                            "its bias is of another form");
        const Operands biases = split_heads(builder, to.read_as(3, "bias", shape), heads, heads);
        for (Uid Operands::* const part : {&Operands::q, &Operands::k, &Operands::v}) {
            operands.*part = builder.pointwise(Add, {operands.*part, biases.*part});
            builder[operands.*part].type = to.input(0).type();
        }
    }
    const std::int64_t past = extend_caches(to, 6, operands);
    const op::Port mask = padding_mask(to, 4, 5, Dims(builder[operands.k].dims));
    attend(to, operands, mask, to.node().integer("unidirectional", 0) != 0, past);
}

// It first multiplies its input by the weights of all three operands.
void projected_attention(OnnxLowering& to) {
    CaseBuilder& builder = to.builder;
    require_no_inputs_from(to, 6);
    const Dims x = with_rank(to.dims(0), 3);
    const std::int64_t heads = to.node().integer("num_heads", 0);
    const std::int64_t width = with_rank(to.dims(1), 2)[1];
    const Dims widths = to.node().integers("qkv_hidden_sizes", Dims(3, width / 3));
    require_expressible(
        !to.node().has_input(4) && to.node().integer("do_rotary", 0) == 0 && widths == Dims(3, width / 3),
        "its past, its rotation or its unequal widths are not imported");
    const Uid tokens = to.read_as(0, "x", {.dims = {x[0], 1, x[1], x[2]}});
    const Uid weights = to.read_as(1, "w", by_heads({1, x[2], width}, 3 * heads));
    // So that scores stay of a size at which several keys count.
    builder.draw_from(weights, -3 / std::sqrt(x[2]), 3 / std::sqrt(x[2]));
    Uid packed = builder.matmul(tokens, weights);
    if (to.node().has_input(2)) {
        packed = builder.pointwise(Add, {packed, to.read_as(2, "bias", by_heads({1, 1, width}, 3 * heads))});
    }
    builder[packed].type = to.input(0).type();
    const Operands operands = split_heads(builder, packed, heads, heads);
    const op::Port mask = padding_mask(to, 3, 5, Dims(builder[operands.k].dims));
    attend(to, operands, mask, to.node().integer("unidirectional", 0) != 0, 0);
}

// Every batch has the whole of its past.
void grouped_query_attention(OnnxLowering& to) {
    CaseBuilder& builder = to.builder;
    const OnnxNode& node = to.node();
    require_no_inputs_from(to, 9);
    const std::int64_t heads = node.integer("num_heads", 0);
    const std::int64_t kv_heads = node.integer("kv_num_heads", 0);
    Operands operands =
        node.has_input(1)
            ? Operands{read_heads(to, 0, "q", heads), read_heads(to, 1, "k", kv_heads),
                       read_heads(to, 2, "v", kv_heads)}
            : split_heads(builder, read_heads(to, 0, "qkv", heads + 2 * kv_heads), heads, kv_heads);
    const std::int64_t tokens = builder[operands.q].dims[position_axis];
    const std::int64_t total = (node.has_input(3) ? to.dims(3).at(position_axis) : 0) + tokens;
    const std::int64_t window = node.integer("local_window_size", -1);
    require_expressible((window < 0 || window >= total) && node.integer("smooth_softmax", 0) <= 0,
                        "its window or its smoothing is not imported");
    to.fix(5, static_cast<double>(total - 1));
    to.fix(6, static_cast<double>(total));
    if (node.integer("do_rotary", 0) != 0) {
        const auto rows_of = [&](std::size_t index, const char* name) {
            const Uid cache = to.read_as(index, name, {.dims = with_rank(to.dims(index), 4)});
            require_expressible(builder[cache].dims[position_axis] >= total, "its caches are too short");
            return range_of(builder, cache, position_axis, total - tokens, tokens);
        };
        const Uid cosines = rows_of(7, "cos");
        const Uid sines = rows_of(8, "sin");
        for (Uid* operand : {&operands.q, &operands.k}) {
            *operand = rotated(builder, *operand, cosines, sines, node.integer("rotary_interleaved", 0) != 0);
        }
    }
    const std::int64_t past = extend_caches(to, 3, operands);
    attend(to, operands, {}, true, past);
}

}  // namespace

const OnnxRules& attention_rules() {
    static const std::set<std::string_view> rotating{"interleaved", "num_heads", "rotary_embedding_dim"};
    static const OnnxRules rules{
        {fused_attention, {attention_in_pieces, {"q", "k", "v", "scale", "is_causal"}}},
        {fused_rotation, {rotation_by_angles, {"angles"}}},
        {"Attention",
         {standard_attention,
          {"is_causal", "kv_num_heads", "q_num_heads", "qk_matmul_output_mode", "scale", "softcap",
           "softmax_precision"}}},
        {"RotaryEmbedding", {rotary_embedding<3, 1>, rotating}},
        {"com.microsoft.Attention",
         {projected_attention,
          {"do_rotary", "mask_filter_value", "num_heads", "qkv_hidden_sizes", "scale", "unidirectional"}}},
        {"com.microsoft.GroupQueryAttention",
         {grouped_query_attention,
          {"do_rotary", "kv_num_heads", "local_window_size", "num_heads", "rotary_interleaved", "scale",
           "smooth_softmax", "softcap"}}},
        {"com.microsoft.MultiHeadAttention",
         {multi_head_attention, {"mask_filter_value", "num_heads", "scale", "unidirectional"}}},
        {"com.microsoft.RotaryEmbedding", {rotary_embedding<1, 2>, rotating}}};
    return rules;
}

}  // namespace claimgate::importing
