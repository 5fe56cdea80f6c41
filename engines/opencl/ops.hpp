#pragma once

#include "numerics/reference.hpp"
#include "opencl/device.hpp"

// Each computes a node on the device, and bounds it by the CPU reference's error model.
namespace claimgate::opencl {

struct Step {
    Device& device;
    const numerics::Evaluation& evaluation;
    const numerics::Arithmetic& arithmetic = evaluation.arithmetic;

    // The device takes and gives whole tensors.
    Array read(Uid uid) const { return evaluation.operands.read(uid); }
    void write(Uid uid, Array array) const {
        evaluation.write(uid, Box::whole(evaluation.dims(uid)), std::move(array));
    }
};

inline constexpr double float_roundoff = 0x1p-24;
// Attention keeps this many scores on the device at a time, or those of one query.
inline constexpr std::int64_t scores_on_device = 1 << 24;

void compute(const op::Convolution& conv, const Step& step);
void compute(const op::Matmul& matmul, const Step& step);
void compute(const op::Pointwise& pointwise, const Step& step);
void compute(const op::Sdpa& sdpa, const Step& step);

}  // namespace claimgate::opencl
