#pragma once

#include "numerics/evaluation.hpp"

// Each reads a node's operands from the evaluation, and writes its results with their bounds.
namespace claimgate::numerics {

// Attention holds the scores of a few queries at a time: this many, or those of one query.
inline constexpr std::int64_t scores_per_block = 1 << 20;

void evaluate(const op::Opaque& opaque, Evaluation& evaluation);
void evaluate(const op::Convolution& conv, Evaluation& evaluation);
void evaluate(const op::Matmul& matmul, Evaluation& evaluation);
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
void evaluate(const op::BlockScaleDequantize& dequantize, Evaluation& evaluation);
void evaluate(const op::BlockScaleQuantize& quantize, Evaluation& evaluation);

}  // namespace claimgate::numerics
