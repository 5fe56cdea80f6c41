#pragma once

#include "import/onnx/flow.hpp"

namespace claimgate::importing {

// The op of the node that stands for matmul, softmax, matmul. Its inputs are q, k, v and maybe a mask.
// The attributes `q`, `k` and `v` give the order in which it reads each one's axes.
inline constexpr std::string_view fused_attention = "scaled attention";
// The same for a rotary embedding. Its inputs are x and the angles, whose dims are the attribute `angles`.
inline constexpr std::string_view fused_rotation = "rotary embedding";

struct Rewritten {
    OnnxBody body;
    std::vector<OnnxNode> fused;  // Those of its nodes that are new.
};

// With one node in place of each group that spells out attention, a rotary embedding, RMSNorm, GELU or swish.
Rewritten with_patterns_fused(const ShapedModel& model, const OnnxBody& body);

// Each convolution, matmul or batchnorm with more and more of what engines fuse into it: a batchnorm, up
// to two additions, and an activation. And each with the nodes that dequantise its operands, and quantise
// its result.
std::vector<std::vector<const OnnxNode*>> fusion_chains(const ShapedModel& model, const OnnxBody& body);

}  // namespace claimgate::importing
