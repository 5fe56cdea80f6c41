#pragma once

#include "base/json_writer.hpp"
#include "graph/graph.hpp"

// One primitive of oneDNN, as a verbose log or benchdnn spells it. docs/native-forms.md describes it.
namespace claimgate::native {

enum class Primitive {
    Convolution,
    Deconvolution,
    InnerProduct,
    Matmul,
    Pooling,
    BatchNormalization,
    LayerNormalization,
    Eltwise,
    Binary,
    Reduction,
    Softmax,
    Reorder,
};
inline constexpr auto primitives = spell<Primitive>(
    "primitive", "convolution", "deconvolution", "inner_product", "matmul", "pooling", "batch_normalization",
    "layer_normalization", "eltwise", "binary", "reduction", "softmax", "reorder");

enum class Propagation { ForwardInference, ForwardTraining, Backward, BackwardData, BackwardWeights };
inline constexpr auto propagations = spell<Propagation>(
    "propagation", "forward_inference", "forward_training", "backward", "backward_data", "backward_weights");

// oneDNN has no inverse variance: the plugin converts a tensor that holds one.
enum class Role {
    Src,
    Src1,
    Weights,
    Bias,
    Dst,
    DiffSrc,
    DiffWeights,
    DiffBias,
    DiffDst,
    Scale,
    Shift,
    DiffScale,
    DiffShift,
    Mean,
    Variance,
    InvVariance,
    SrcScales,
    Src1Scales,
    WeightsScales,
    DstScales,
    SrcZeroPoints,
    WeightsZeroPoints,
    DstZeroPoints,
    Operand,
};
inline constexpr auto roles = spell<Role>(
    "argument", "src", "src1", "wei", "bia", "dst", "diff_src", "diff_wei", "diff_bia", "diff_dst", "scale",
    "shift", "diff_scale", "diff_shift", "mean", "variance", "inv_variance", "src_scales", "src1_scales",
    "wei_scales", "dst_scales", "src_zero_points", "wei_zero_points", "dst_zero_points", "operand");

enum class MathMode { Strict, BFloat16, Half, Any };  // With oneDNN's own numbers.
inline constexpr auto math_modes = spell<MathMode>("fpmath mode", "strict", "bf16", "f16", "any");

// How the primitive sees the buffer of one of the graph's tensors.
struct OnednnArgument {
    Role role = Role::Operand;
    Uid uid = 0;
    Dims dims, strides;
    std::string layout;  // "any" or a tag such as "aBcd8b", into which it is reordered. Else as it is.
    bool is_u4 = false;  // The graph has no such type: its int4 holds each number less 8.

    // The axes along which scales or zero points vary, as bits.
    std::int64_t mask = 0;
    Dims groups;  // How many elements share each of them, along the last two axes.
    bool is_host_scalar = false;
};

struct OnednnPostOp {
    std::string name;                       // "sum", or an algorithm.
    float alpha = 0, beta = 0;              // A sum's scale is its alpha.
    std::optional<OnednnArgument> operand;  // For a sum, what dst holds before.
};

struct OnednnProblem {
    Primitive primitive = Primitive::Convolution;
    Propagation propagation = Propagation::ForwardInference;
    std::string algorithm;
    std::vector<OnednnArgument> arguments;
    std::vector<OnednnPostOp> post_ops;
    MathMode math_mode = MathMode::Strict;
    bool math_mode_takes_integers = false;
    bool is_in_place = false;  // It is given one buffer for src and dst, or for their gradients.
    Dims kernel, strides, dilates, padding_l, padding_r;
    std::string flags;  // A normalisation's, as the log has them.
    float alpha = 0, beta = 0, epsilon = 0, p = 0;
    std::int64_t axis = 0;

    // Whether the primitive writes such an argument.
    bool writes(Role role) const;
};

OnednnProblem parse_onednn(const json::Value& source, const Graph& graph);
void write_onednn(json::Writer& out, const OnednnProblem& problem);

}  // namespace claimgate::native
