#pragma once

#include <map>
#include <vector>

#include "plain/kernels.hpp"

namespace claimgate::plain {

using Numbers = std::vector<double>;

// What the plain kernels compute with: row-major tensors, and arithmetic in one style.
struct Machine {
    const Graph& graph;
    Style style;
    const Node* node = nullptr;
    std::map<Uid, Numbers> tensors;

    bool has(Fault fault) const { return style.fault == fault; }
    const Dims& dims(Uid uid) const { return graph.tensor(uid).dims; }

    double round(double value) const {
        return node->compute_type == DataType::Double ? value : static_cast<float>(value);
    }
    // A term of a sum.
    double product(double a, double b) const { return style.takes_shortcuts ? a * b : round(a * b); }
    double sum(Numbers terms) const;
    // The same, for the sum whose last term a faulty kernel drops.
    double main_sum(Numbers terms) const;

    Numbers read(Uid uid) const;
    void write(op::Port port, Numbers numbers);
};

void compute(const op::Convolution& conv, Machine& machine);
void compute(const op::Matmul& matmul, Machine& machine);
void compute(const op::Pointwise& pointwise, Machine& machine);
void compute(const op::Reduction& reduction, Machine& machine);
void compute(const op::Resample& pool, Machine& machine);
void compute(const op::BatchnormInference& norm, Machine& machine);
void compute(const op::BatchnormTraining& norm, Machine& machine);
void compute(const op::BatchnormBackward& norm, Machine& machine);
void compute(const op::Layernorm& norm, Machine& machine);
void compute(const op::LayernormBackward& norm, Machine& machine);
void compute(const op::RmsNorm& norm, Machine& machine);
void compute(const op::RmsNormBackward& norm, Machine& machine);
void compute(const op::Sdpa& sdpa, Machine& machine);
void compute(const op::Softmax& softmax, Machine& machine);
void compute(const op::Rope& rope, Machine& machine);

[[noreturn]] void compute(const op::OneOf<op::Opaque, op::Gather, op::GroupedMatmul, op::BlockScaleDequantize,
                                          op::BlockScaleQuantize> auto& /*op*/,
                          Machine& /*machine*/) {
    throw Error("there is no plain kernel for this op");
}

}  // namespace claimgate::plain
