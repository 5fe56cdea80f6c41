#pragma once

#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/pointwise_mode.hpp"
#include "tensor/tensor.hpp"

// The operations that a node can hold. Each struct has `types`, its names in JSON, and `names`, those that
// people use. Its keys(table) lists its keys by calling the methods below. Reading JSON, writing it and
// finding a node's inputs and outputs each pass a different table.
//
//     input(name, port)      the key NAME_tensor_uid, under "inputs"
//     output(name, port)     the same, under "outputs"
//     setting(key, value)    a key on the node, or in the object that settings_in() named
//     carried(key, json)     a setting that is kept but not interpreted, and its value in a new node
//     form(own)              gives the index in `types`: that of the JSON when reading, or else `own`
namespace claimgate::op {

using Port = std::optional<Uid>;
using NamedPorts = std::vector<std::pair<std::string, Uid>>;

// How hipDNN's reader wants a key that is not in use. Ours takes it either way. An `Optional` one is written
// like a `Null` one, but may also be left out.
enum class Unused { Null, LeftOut, Optional, Never };

// All three directions name tensors by their role in the forward one: for Data, `x` is dx and `y` is
// dy; for Weights, `w` is dw and `y` is dy.
struct Convolution {
    enum class Direction { Forward, Data, Weights };
    enum class Mode { Unset, CrossCorrelation, Flipped };
    Direction direction;
    Uid x, w, y;
    Dims pre_padding, post_padding, stride, dilation;
    Mode mode = Mode::CrossCorrelation;

    bool flips_filter() const { return mode == Mode::Flipped; }

    static constexpr auto modes =
        spell<Mode>("convolution mode", "UNSET", "CROSS_CORRELATION", "CONVOLUTION");
    static constexpr std::array types{"ConvolutionFwdAttributes", "ConvolutionBwdAttributes",
                                      "ConvolutionWrwAttributes"};
    static constexpr std::array names{"convolution", "convolution dgrad", "convolution wgrad"};
    void keys(auto& table) {
        direction = table.form(direction);
        direction == Direction::Data ? table.output("dx", x) : table.input("x", x);
        direction == Direction::Weights ? table.output("dw", w) : table.input("w", w);
        direction == Direction::Forward ? table.output("y", y) : table.input("dy", y);
        table.settings_in("parameters").choice("conv_mode", mode, modes);
        table.setting("stride", stride).setting("dilation", dilation);
        table.setting("pre_padding", pre_padding).setting("post_padding", post_padding);
    }
};

struct Matmul {
    Uid a, b, c;

    static constexpr std::array types{"MatmulAttributes"};
    static constexpr std::array names{"matmul"};
    void keys(auto& table) { table.input("a", a).input("b", b).output("c", c); }
};

// A mixture of experts. The routed rows fall into groups, each from its offset to the next, and group g is
// multiplied by the weights of expert g modulo their number. Backward, `output` is doutput and `weight` is
// dweight.
struct GroupedMatmul {
    // Routed row r is the token token_index[r] under Gather, and the output token_index[r] * top_k +
    // token_ks[r] under Scatter.
    enum class Mode { None, Gather, Scatter };
    bool backward;
    Uid token, weight, offsets, output;
    Port token_index, token_ks;
    Mode mode = Mode::None;
    std::int64_t top_k = 0;

    static constexpr auto modes = spell<Mode>("routing mode", "none", "gather", "scatter");
    static constexpr std::array types{"MoeGroupedMatmulAttributes", "MoeGroupedMatmulBwdAttributes"};
    static constexpr std::array names{"grouped matmul", "grouped matmul wgrad"};
    void keys(auto& table) {
        backward = table.form(backward);
        if (backward) {
            table.input("doutput", output).input("token", token).input("first_token_offset", offsets);
            table.output("dweight", weight);
            return;
        }
        table.input("token", token).input("weight", weight).input("first_token_offset", offsets);
        table.input("token_index", token_index, Unused::LeftOut).input("token_ks", token_ks, Unused::LeftOut);
        table.output("output", output).choice("mode", mode, modes).setting("top_k", top_k);
    }
};

struct PointwiseSettings {
    std::optional<float> relu_lower_clip, relu_upper_clip, relu_lower_clip_slope;
    std::optional<float> swish_beta, elu_alpha, softplus_beta;
    std::optional<std::int64_t> axis;
};

struct Pointwise {
    PointwiseMode mode;
    Uid in_0;
    Port in_1, in_2;
    Uid out;
    PointwiseSettings settings;

    // The settings, or their defaults.
    float lower_clip() const { return settings.relu_lower_clip.value_or(0); }
    float upper_clip() const { return settings.relu_upper_clip.value_or(std::numeric_limits<float>::max()); }
    float slope() const { return settings.relu_lower_clip_slope.value_or(0); }
    float alpha() const { return settings.elu_alpha.value_or(1); }
    float beta() const {
        const bool is_swish = mode == PointwiseMode::SwishFwd || mode == PointwiseMode::SwishBwd;
        return (is_swish ? settings.swish_beta : settings.softplus_beta).value_or(1);
    }
    // The mode's word with no direction, or what the settings make of a ReLU.
    std::string_view function() const {
        const std::string_view word = pointwise_modes[mode];
        if (word.starts_with("relu") &&
            (settings.relu_lower_clip_slope || settings.relu_lower_clip || settings.relu_upper_clip)) {
            return slope() != 0 ? "leaky_relu" : "clip";
        }
        return word.ends_with("wd") || word.ends_with("_op") ? word.substr(0, word.rfind('_')) : word;
    }
    bool is_backward() const { return pointwise_modes[mode].ends_with("_bwd"); }
    bool has_its_inputs() const {
        const int wanted = pointwise_signatures[mode].inputs;
        return in_1.has_value() == (wanted >= 2) && in_2.has_value() == (wanted >= 3);
    }

    static constexpr std::array types{"PointwiseAttributes"};
    void keys(auto& table) {
        table.input("in_0", in_0).input("in_1", in_1).input("in_2", in_2).output("out_0", out);
        table.settings_in("inputs").setting("axis_tensor_uid", settings.axis);  // An axis, despite its name.
        table.choice("operation", mode, pointwise_modes);
        table.setting("relu_lower_clip", settings.relu_lower_clip);
        table.setting("relu_upper_clip", settings.relu_upper_clip);
        table.setting("relu_lower_clip_slope", settings.relu_lower_clip_slope);
        table.setting("swish_beta", settings.swish_beta).setting("elu_alpha", settings.elu_alpha);
        table.setting("softplus_beta", settings.softplus_beta);
    }
};

// The values for a norm that gives none.
inline constexpr double default_epsilon = 1e-5;
inline constexpr double default_momentum = 0.1;

// `variance` holds 1/sqrt(var + eps) when there is no `epsilon`, and the variance itself when there is.
struct BatchnormInference {
    Uid x, mean, variance, scale, bias;
    Port epsilon;
    Uid y;

    static constexpr std::array types{"BatchnormInferenceAttributes",
                                      "BatchnormInferenceAttributesVarianceExt"};
    static constexpr std::array names{"batchnorm inference", "batchnorm inference"};
    void keys(auto& table) {
        const bool has_epsilon = table.form(epsilon.has_value());
        table.input("x", x).input("mean", mean).input(has_epsilon ? "variance" : "inv_variance", variance);
        table.input("scale", scale).input("bias", bias).output("y", y);
        if (has_epsilon) {
            table.input("epsilon", epsilon, Unused::Never);
        }
    }
};

struct BatchnormTraining {
    Uid x, scale, bias, epsilon;
    Port prev_running_mean, prev_running_variance, momentum;
    std::vector<Uid> peer_stats;
    Uid y;
    Port mean, inv_variance, next_running_mean, next_running_variance;

    static constexpr std::array types{"BatchnormAttributes"};
    static constexpr std::array names{"batchnorm training"};
    void keys(auto& table) {
        table.input("x", x).input("scale", scale).input("bias", bias).input("epsilon", epsilon);
        table.input("prev_running_mean", prev_running_mean)
            .input("prev_running_variance", prev_running_variance);
        table.input("momentum", momentum).input("peer_stats", peer_stats);
        table.output("y", y).output("mean", mean).output("inv_variance", inv_variance);
        table.output("next_running_mean", next_running_mean)
            .output("next_running_variance", next_running_variance);
    }
};

struct BatchnormBackward {
    Uid dy, x, scale;
    Port mean, inv_variance;
    std::vector<Uid> peer_stats;
    Uid dx, dscale, dbias;

    static constexpr std::array types{"BatchnormBackwardAttributes"};
    static constexpr std::array names{"batchnorm backward"};
    void keys(auto& table) {
        table.input("dy", dy).input("x", x).input("scale", scale);
        table.input("mean", mean).input("inv_variance", inv_variance).input("peer_stats", peer_stats);
        table.output("dx", dx).output("dscale", dscale).output("dbias", dbias);
    }
};

struct Layernorm {
    Uid x, scale, bias, epsilon;
    Uid y;
    Port mean, inv_variance;
    std::int64_t normalized_dim_count;

    static constexpr std::array types{"LayernormAttributes"};
    static constexpr std::array names{"layernorm"};
    void keys(auto& table) {
        table.input("x", x).input("scale", scale).input("bias", bias).input("epsilon", epsilon);
        table.output("y", y).output("mean", mean).output("inv_variance", inv_variance);
        table.setting("normalized_dim_count", normalized_dim_count);
        table.carried("forward_phase", mean ? "2" : "1", Unused::LeftOut);  // Training, or inference.
    }
};

struct LayernormBackward {
    Uid dy, x, scale;
    Port mean, inv_variance, epsilon;
    Uid dx, dscale, dbias;
    std::int64_t normalized_dim_count;

    static constexpr std::array types{"LayernormBackwardAttributes"};
    static constexpr std::array names{"layernorm backward"};
    void keys(auto& table) {
        table.input("dy", dy).input("x", x).input("scale", scale);
        table.input("mean", mean).input("inv_variance", inv_variance);
        table.formerly("epsilon_uid").input("epsilon", epsilon);
        table.output("dx", dx).output("dscale", dscale).output("dbias", dbias);
        table.setting("normalized_dim_count", normalized_dim_count);
    }
};

struct RmsNorm {
    Uid x, scale, epsilon;
    Port bias;
    Uid y;
    Port inv_rms;

    static constexpr std::array types{"RMSNormAttributes"};
    static constexpr std::array names{"RMSNorm"};
    void keys(auto& table) {
        table.input("x", x)
            .input("scale", scale)
            .input("epsilon", epsilon)
            .input("bias", bias, Unused::LeftOut);
        table.output("y", y).output("inv_rms", inv_rms, Unused::LeftOut);
        table.carried("forward_phase", inv_rms ? R"("TRAINING")" : R"("INFERENCE")", Unused::LeftOut);
    }
};

struct RmsNormBackward {
    Uid dy, x, scale, inv_rms;
    Uid dx, dscale;
    Port dbias;

    static constexpr std::array types{"RMSNormBackwardAttributes"};
    static constexpr std::array names{"RMSNorm backward"};
    void keys(auto& table) {
        table.input("dy", dy).input("x", x).input("scale", scale).input("inv_rms", inv_rms);
        table.output("dx", dx).output("dscale", dscale).output("dbias", dbias, Unused::LeftOut);
    }
};

// RMSNorm normalises the longest run of last axes, short of axis 0, on which `scale` has x's extents.
std::int64_t rms_norm_axis_count(const Dims& x, const Dims& scale);

struct Reduction {
    enum class Mode { Add, Mul, Min, Max, Avg, Amax, Norm1, Norm2, MulNoZeros };
    Mode mode;
    Uid in, out;

    static constexpr auto modes = spell<Mode>("reduction mode", "add", "mul", "min", "max", "avg", "amax",
                                              "norm1", "norm2", "mul_no_zeros");
    static constexpr std::array types{"ReductionAttributes"};
    static constexpr std::array names{"reduce"};
    void keys(auto& table) {
        table.ports_on_node().input("in", in).output("out", out).choice("mode", mode, modes);
    }
};

// Pooling. Backward, `x` is dx, `y` is dy, and `index` is read instead of written.
struct Resample {
    enum class Mode { MaxPool, AvgExcludePadding, AvgIncludePadding };
    enum class Padding { NotSet, NegativeInfinity, Zero };
    bool backward;
    Uid x, y;
    Port index;
    Dims pre_padding, post_padding, stride, window;
    Mode mode;
    Padding padding;

    static constexpr auto modes =
        spell<Mode>("resample mode", "maxpool", "avgpool_exclude_padding", "avgpool_include_padding");
    static constexpr auto paddings =
        spell<Padding>("padding mode", "padding_not_set", "neg_inf_pad", "zero_pad");
    static constexpr std::array types{"ResampleFwdAttributes", "ResampleBwdAttributes"};
    static constexpr std::array names{"pooling", "pooling backward"};
    void keys(auto& table) {
        backward = table.ports_on_node().form(backward);
        if (backward) {
            table.input("dy", y).output("dx", x).input("index", index, Unused::LeftOut);
        } else {
            table.input("x", x).output("y", y).output("index", index, Unused::LeftOut);
            table.carried("generate_index", "", Unused::LeftOut);
        }
        table.choice("resample_mode", mode, modes).choice("padding_mode", padding, paddings);
        table.setting("window", window).setting("stride", stride);
        table.setting("pre_padding", pre_padding).setting("post_padding", post_padding);
    }
};

// The keys that each query of attention sees: so many on either side of the diagonal. Nothing means all.
struct Band {
    std::optional<std::int64_t> left, right;
    bool bottom_right = false;  // Whether the diagonal ends at the last key, or starts at the first.
};

// The tensors of attention that have a row for each query, or for each key, and what says how many rows each
// batch has.
struct Sequences {
    std::vector<Uid> tensors;
    Port lengths;
    Port cumulative_lengths;
};

// Attention, in either direction. Backward, `o` and `stats` are read instead of written.
struct Sdpa {
    enum class Alignment { TopLeft, BottomRight };
    struct Gradients {
        Uid d_o, dq, dk, dv;
        Port dbias;
    };
    Uid q, k, v, o;
    Port stats, attn_mask, scale, seq_len_q, seq_len_kv;
    std::optional<Gradients> backward;
    std::optional<float> scale_value;
    std::optional<std::int64_t> left_bound, right_bound, max_seq_len_kv;
    Alignment alignment = Alignment::TopLeft;
    bool causal_mask = false, causal_mask_bottom_right = false;
    DataType mma_core_type = DataType::Unset;
    NamedPorts other_inputs, other_outputs;
    bool alibi_mask = false;
    std::optional<float> dropout_probability;

    // What the bounds, the alignment and the causal flags say together.
    Band band() const;
    // Those of the last four members that are in use, such as "alibi_mask" or "page_table_k". Whoever
    // computes this op must refuse the ones that it does not implement.
    std::vector<std::string> other_features() const;
    // One of `other_inputs` or `other_outputs`.
    Port other(std::string_view name) const;
    Sequences query_side() const;
    Sequences key_side() const;

    static constexpr auto alignments = spell<Alignment>("diagonal alignment", "TOP_LEFT", "BOTTOM_RIGHT");
    static constexpr std::array types{"SdpaAttributes", "SdpaBackwardAttributes"};
    static constexpr std::array names{"attention", "attention backward"};
    void keys(auto& table) {
        const bool is_backward = table.form(backward.has_value());
        table.input("q", q).input("k", k).input("v", v);
        is_backward ? table.input("o", o).input("stats", stats, Unused::Never)
                    : table.output("o", o).output("stats", stats);
        table.input("attn_mask", attn_mask).input("scale", scale);
        table.input("seq_len_q", seq_len_q).input("seq_len_kv", seq_len_kv);
        if (is_backward) {
            Gradients& gradients = backward ? *backward : backward.emplace();
            table.input("do", gradients.d_o).output("dq", gradients.dq).output("dk", gradients.dk);
            table.output("dv", gradients.dv).output("dbias", gradients.dbias);
            table.other_inputs(other_inputs,
                               {"seed", "offset", "dropout_mask", "dropout_scale", "dropout_scale_inv"});
            table.other_outputs(other_outputs, {}).settings_in("parameters");
        } else {
            table.other_inputs(other_inputs,
                               {"seed", "offset", "dropout_mask", "dropout_scale", "page_table_k",
                                "page_table_v", "block_mask", "sink_token", "descale_q", "descale_k",
                                "descale_v", "descale_s", "scale_s", "scale_o"});
            table.other_outputs(other_outputs, {"max", "sum_exp", "rng_dump", "amax_s", "amax_o"});
            table.settings_in("attributes").carried("implementation", R"("AUTO")");
            table.carried("generate_stats", stats ? "true" : "null")
                .setting("max_seq_len_kv", max_seq_len_kv);
        }
        table.setting("attn_scale_value", scale_value).setting("left_bound", left_bound);
        table.setting("right_bound", right_bound).choice("diagonal_alignment", alignment, alignments);
        table.setting("causal_mask", causal_mask)
            .setting("causal_mask_bottom_right", causal_mask_bottom_right);
        table.forbid(causal_mask && causal_mask_bottom_right, "causal_mask",
                     "causal_mask and causal_mask_bottom_right exclude each other");
        table.setting("alibi_mask", alibi_mask).setting("dropout_probability", dropout_probability);
        table.setting("mma_core_mode", mma_core_type, is_backward ? Unused::LeftOut : Unused::Null);
        table.carried("padding_mask", "false");
    }
};

// Along the last axis. `stats` is the logarithm of each row's sum of exponentials.
struct Softmax {
    Uid p, s;
    Port stats;
    bool stats_use_log2 = false;

    static constexpr std::array types{"SoftmaxAttributes"};
    static constexpr std::array names{"softmax"};
    void keys(auto& table) {
        table.input("p", p).output("s", s).output("stats", stats, Unused::Optional);
        table.setting("stats_use_log2", stats_use_log2, Unused::Optional);
    }
};

// Rotary position embedding. Of a segment of the last axis, each element of the first half turns with its
// counterpart in the second. `freqs` has an angle for each element of the segment.
struct Rope {
    Uid x, freqs, y;
    std::optional<float> output_scale;
    std::int64_t rope_dim = 0;  // The segment's length, or 0 for the whole axis.
    std::optional<std::int64_t> rope_offset;

    std::int64_t length(std::int64_t features) const { return rope_dim == 0 ? features : rope_dim; }
    std::int64_t start(std::int64_t features) const {
        return rope_offset.value_or(features - length(features));
    }

    static constexpr std::array types{"RopeAttributes"};
    static constexpr std::array names{"RoPE"};
    void keys(auto& table) {
        table.input("x", x).input("freqs", freqs).output("y", y);
        table.setting("output_scale", output_scale, Unused::LeftOut);
        table.setting("rope_dim", rope_dim, Unused::LeftOut);
        table.setting("rope_offset_ext", rope_offset, Unused::Optional);
    }
};

// y has the dims of x, with those of `indices` in place of `axis`.
struct Gather {
    Uid x, indices, y;
    std::int64_t axis = 0;

    static constexpr std::array types{"GatherAttributes"};
    static constexpr std::array names{"gather"};
    void keys(auto& table) {
        table.input("x", x).input("indices", indices).output("y", y).setting("axis", axis, Unused::LeftOut);
    }
};

struct BlockScaleDequantize {
    Uid x, scale, y;
    Dims block_size;  // Lined up with the last axes.
    bool is_negative_scale = false;

    static constexpr std::array types{"BlockScaleDequantizeAttributes"};
    static constexpr std::array names{"dequantize"};
    void keys(auto& table) {
        table.input("x", x).input("scale", scale).output("y", y);
        table.setting("block_size", block_size, Unused::LeftOut)
            .setting("is_negative_scale", is_negative_scale, Unused::Optional);
    }
};

struct BlockScaleQuantize {
    Uid x, y, scale;
    std::optional<std::int64_t> block_size, axis;
    bool transpose = false;

    static constexpr std::array types{"BlockScaleQuantizeAttributes"};
    static constexpr std::array names{"quantize"};
    void keys(auto& table) {
        table.input("x", x)
            .output("y", y)
            .output("scale", scale)
            .setting("transpose", transpose, Unused::Optional);
        table.setting("block_size", block_size, Unused::LeftOut).setting("axis", axis, Unused::LeftOut);
    }
};

// A custom op, or a type that this version has not heard of. An engine may still know it.
struct Opaque {
    static constexpr std::array<const char*, 0> types{};
    void keys(auto& /*table*/) {}
};

using Any = std::variant<Opaque, Convolution, Matmul, Pointwise, BatchnormInference, BatchnormTraining,
                         BatchnormBackward, Layernorm, LayernormBackward, RmsNorm, RmsNormBackward, Reduction,
                         Resample, Sdpa, Softmax, Rope, Gather, BlockScaleDequantize, BlockScaleQuantize,
                         GroupedMatmul>;

// For a visitor that treats several ops alike. It names them, so that a new op does not compile until it
// has been thought about.
template <class Op, class... Ops>
concept OneOf = (std::same_as<Op, Ops> || ...);

}  // namespace claimgate::op
