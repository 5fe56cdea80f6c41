#pragma once

#include "numerics/reference/evaluation.hpp"
#include "numerics/reference/ops/stress.hpp"
#include "numerics/reference/ops/traits.hpp"

namespace claimgate::numerics {

// Each computes a node tile by tile, and writes its results with their bounds.
void evaluate(const op::Opaque& opaque, Evaluation& evaluation);
void evaluate(const op::Convolution& conv, Evaluation& evaluation);
void evaluate(const op::Matmul& matmul, Evaluation& evaluation);
void evaluate(const op::GroupedMatmul& matmul, Evaluation& evaluation);
void evaluate(const op::Pointwise& pointwise, Evaluation& evaluation);
void evaluate(const op::BatchnormInference& norm, Evaluation& evaluation);
void evaluate(const op::BatchnormTraining& norm, Evaluation& evaluation);
void evaluate(const op::BatchnormBackward& norm, Evaluation& evaluation);
void evaluate(const op::Layernorm& norm, Evaluation& evaluation);
void evaluate(const op::LayernormBackward& norm, Evaluation& evaluation);
void evaluate(const op::RmsNorm& norm, Evaluation& evaluation);
void evaluate(const op::RmsNormBackward& norm, Evaluation& evaluation);
void evaluate(const op::Reduction& reduction, Evaluation& evaluation);
void evaluate(const op::Resample& pool, Evaluation& evaluation);
void evaluate(const op::Sdpa& sdpa, Evaluation& evaluation);
void evaluate(const op::Softmax& softmax, Evaluation& evaluation);
void evaluate(const op::Rope& rope, Evaluation& evaluation);
void evaluate(const op::Gather& gather, Evaluation& evaluation);
void evaluate(const op::BlockScaleDequantize& dequantize, Evaluation& evaluation);
void evaluate(const op::BlockScaleQuantize& quantize, Evaluation& evaluation);
// Computes one box of the result, for a node that follows another tile by tile.
void evaluate_tile(const op::Pointwise& pointwise, const Evaluation& evaluation, const Box& box);

Traits traits_of(const op::Opaque& opaque, const NodeView& view);
Traits traits_of(const op::Convolution& conv, const NodeView& view);
Traits traits_of(const op::Matmul& matmul, const NodeView& view);
Traits traits_of(const op::GroupedMatmul& matmul, const NodeView& view);
Traits traits_of(const op::Pointwise& pointwise, const NodeView& view);
Traits traits_of(const op::BatchnormInference& norm, const NodeView& view);
Traits traits_of(const op::BatchnormTraining& norm, const NodeView& view);
Traits traits_of(const op::BatchnormBackward& norm, const NodeView& view);
Traits traits_of(const op::Layernorm& norm, const NodeView& view);
Traits traits_of(const op::LayernormBackward& norm, const NodeView& view);
Traits traits_of(const op::RmsNorm& norm, const NodeView& view);
Traits traits_of(const op::RmsNormBackward& norm, const NodeView& view);
Traits traits_of(const op::Reduction& reduction, const NodeView& view);
Traits traits_of(const op::Resample& pool, const NodeView& view);
Traits traits_of(const op::Sdpa& sdpa, const NodeView& view);
Traits traits_of(const op::Softmax& softmax, const NodeView& view);
Traits traits_of(const op::Rope& rope, const NodeView& view);
Traits traits_of(const op::Gather& gather, const NodeView& view);
Traits traits_of(const op::BlockScaleDequantize& dequantize, const NodeView& view);
Traits traits_of(const op::BlockScaleQuantize& quantize, const NodeView& view);

Stress stress_of(const op::Opaque& opaque, const NodeView& view);
Stress stress_of(const op::Convolution& conv, const NodeView& view);
Stress stress_of(const op::Matmul& matmul, const NodeView& view);
Stress stress_of(const op::GroupedMatmul& matmul, const NodeView& view);
Stress stress_of(const op::Pointwise& pointwise, const NodeView& view);
Stress stress_of(const op::BatchnormInference& norm, const NodeView& view);
Stress stress_of(const op::BatchnormTraining& norm, const NodeView& view);
Stress stress_of(const op::BatchnormBackward& norm, const NodeView& view);
Stress stress_of(const op::Layernorm& norm, const NodeView& view);
Stress stress_of(const op::LayernormBackward& norm, const NodeView& view);
Stress stress_of(const op::RmsNorm& norm, const NodeView& view);
Stress stress_of(const op::RmsNormBackward& norm, const NodeView& view);
Stress stress_of(const op::Reduction& reduction, const NodeView& view);
Stress stress_of(const op::Resample& pool, const NodeView& view);
Stress stress_of(const op::Sdpa& sdpa, const NodeView& view);
Stress stress_of(const op::Softmax& softmax, const NodeView& view);
Stress stress_of(const op::Rope& rope, const NodeView& view);
Stress stress_of(const op::Gather& gather, const NodeView& view);
Stress stress_of(const op::BlockScaleDequantize& dequantize, const NodeView& view);
Stress stress_of(const op::BlockScaleQuantize& quantize, const NodeView& view);

}  // namespace claimgate::numerics
