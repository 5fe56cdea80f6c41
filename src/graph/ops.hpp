#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/pointwise_mode.hpp"
#include "graph/tensor.hpp"

// The operations that a node can hold. A Uid member is a port, named as in the graph's JSON.
namespace claimgate::op {

using Port = std::optional<Uid>;

// All three directions name tensors by their role in the forward one: for Data, `x` is dx and `y` is
// dy; for Weights, `w` is dw and `y` is dy.
struct Convolution {
    enum class Direction { Forward, Data, Weights };
    Direction direction;
    Uid x, w, y;
    Dims pre_padding, post_padding, stride, dilation;
    bool flips_filter = false;  // conv_mode CONVOLUTION rather than CROSS_CORRELATION.
};

struct Matmul {
    Uid a, b, c;
};

struct Pointwise {
    PointwiseMode mode;
    Uid in_0;
    Port in_1, in_2;
    Uid out;
    std::optional<float> relu_lower_clip, relu_upper_clip, relu_lower_clip_slope;
    std::optional<float> swish_beta, elu_alpha, softplus_beta;
    std::optional<std::int64_t> axis;
};

// `variance` holds 1/sqrt(var + eps) when there is no `epsilon`, and the variance itself when there is.
struct BatchnormInference {
    Uid x, mean, variance, scale, bias;
    Port epsilon;
    Uid y;
};

struct BatchnormTraining {
    Uid x, scale, bias, epsilon;
    Port prev_running_mean, prev_running_variance, momentum;
    std::vector<Uid> peer_stats;
    Uid y;
    Port mean, inv_variance, next_running_mean, next_running_variance;
};

struct BatchnormBackward {
    Uid dy, x, scale;
    Port mean, inv_variance;
    std::vector<Uid> peer_stats;
    Uid dx, dscale, dbias;
};

struct Layernorm {
    Uid x, scale, bias, epsilon;
    Uid y;
    Port mean, inv_variance;
    std::int64_t normalized_dim_count;
};

struct LayernormBackward {
    Uid dy, x, scale;
    Port mean, inv_variance, epsilon;
    Uid dx, dscale, dbias;
    std::int64_t normalized_dim_count;
};

struct RmsNorm {
    Uid x, scale, epsilon;
    Port bias;
    Uid y;
    Port inv_rms;
};

struct RmsNormBackward {
    Uid dy, x, scale, inv_rms;
    Uid dx, dscale;
    Port dbias;
};

// RMSNorm normalises the longest run of last axes, short of axis 0, on which `scale` has x's extents.
std::size_t rms_norm_axis_count(const Dims& x, const Dims& scale);

struct Reduction {
    enum class Mode { Add, Mul, Min, Max, Avg, Amax, Norm1, Norm2, MulNoZeros };
    Mode mode;
    Uid in, out;
};

inline constexpr auto reduction_modes = spell<Reduction::Mode>(
    "reduction mode", "add", "mul", "min", "max", "avg", "amax", "norm1", "norm2", "mul_no_zeros");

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
};

inline constexpr auto resample_modes =
    spell<Resample::Mode>("resample mode", "maxpool", "avgpool_exclude_padding", "avgpool_include_padding");
inline constexpr auto resample_paddings =
    spell<Resample::Padding>("padding mode", "padding_not_set", "neg_inf_pad", "zero_pad");

// Attention, in either direction. Backward, `o` and `stats` are read instead of written.
struct Sdpa {
    struct Gradients {
        Uid d_o, dq, dk, dv;
        Port dbias;
    };
    Uid q, k, v, o;
    Port stats, attn_mask, scale, seq_len_q, seq_len_kv;
    std::optional<Gradients> backward;
    std::optional<float> scale_value;
    // The band of keys around the diagonal, with the causal flags folded in. Nothing means open.
    std::optional<std::int64_t> left_bound, right_bound;
    bool bottom_right = false;
    DataType mma_core_type = DataType::Unset;
    // The ports and settings in use that have no member above, such as "alibi_mask" or "page_table_k".
    // Whoever computes this op must refuse those it does not implement.
    std::vector<std::string> other_features;
};

struct BlockScaleDequantize {
    Uid x, scale, y;
    Dims block_size;  // Lined up with the last axes.
    bool is_negative_scale = false;
};

struct BlockScaleQuantize {
    Uid x, y, scale;
    std::optional<std::int64_t> block_size, axis;
    bool transpose = false;
};

// A custom op, or a type that this version has not heard of. An engine may still know it.
struct Opaque {};

using Any = std::variant<Opaque, Convolution, Matmul, Pointwise, BatchnormInference, BatchnormTraining,
                         BatchnormBackward, Layernorm, LayernormBackward, RmsNorm, RmsNormBackward, Reduction,
                         Resample, Sdpa, BlockScaleDequantize, BlockScaleQuantize>;

}  // namespace claimgate::op
