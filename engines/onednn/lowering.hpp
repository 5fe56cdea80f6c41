#pragma once

#include "graph/native.hpp"
#include "onednn/dequantised.hpp"
#include "onednn/program.hpp"

namespace claimgate::onednn {

using sdk::require;

// Builds a Program, node by node. It also checks what it hides from oneDNN by reshaping.
class Lowering : public sdk::Lowering {
public:
    Lowering(const Graph& graph, const sdk::LateScalars& known, int major_version);
    Program run() &&;

    View view(Uid uid);
    View temporary(DataType type, const Dims& dims);
    View temporary_like(const View& model);

    // These give a tensor another type or other dims, through a copy where strides cannot do it. The copy
    // out of a written one is made when the node ends.
    View read_as(const View& source, DataType type, const Dims& dims);
    View write_as(const View& target, DataType type, const Dims& dims);
    // The same, as a packed float vector: the only form in which oneDNN takes scales and statistics.
    View read_floats(Uid uid, std::int64_t count);
    View write_floats(Uid uid, std::int64_t count);

    void add(Step step) { program_.steps.push_back(std::move(step)); }

    // The next node, if it is pointwise, keeps the dims of `result`, and is all that ever sees it.
    const op::Pointwise* fusable_reader(Uid result) const;
    // Gives a sum of products its operands, as integers with scales and zero points where they are such.
    void add_factors(Call& call, Uid source, Uid weights);
    // No gradient depends on a norm's shift. Many versions insist on being given one all the same, but a
    // batchnorm of oneDNN 3 refuses it.
    bool wants_shift_backward(const Normalization& norm) const {
        return norm.shifts && (major_version_ < 3 || norm.kind != Normalization::Kind::Batch);
    }

private:
    int major_version_;
    Program program_;
    QuantisedOperands quantised_;
    std::vector<Call> copies_out_;
};

void decline_rank_above(std::size_t limit, const View& view, std::string_view primitive);

// The type for a primitive that wants one type throughout: the tensors' own, or float if they differ.
DataType common_type(std::initializer_list<DataType> types);

// The one primitive that is this node. In a backward mode, the eltwise algorithm whose derivative it is.
std::optional<Operation> operation_of(const op::Pointwise& pointwise);
// Takes the pointwise nodes that follow into `call` as post-ops, and makes the last result its output.
void fuse_and_add(Lowering& lowering, Call call, Uid result);

void lower_native(Lowering& lowering, const native::OnednnProblem& problem);

void lower(Lowering& lowering, const op::Convolution& conv);
void lower(Lowering& lowering, const op::Matmul& matmul);
void lower(Lowering& lowering, const op::Pointwise& pointwise);
void lower(Lowering& lowering, const op::BatchnormInference& norm);
void lower(Lowering& lowering, const op::BatchnormTraining& norm);
void lower(Lowering& lowering, const op::BatchnormBackward& norm);
void lower(Lowering& lowering, const op::Layernorm& norm);
void lower(Lowering& lowering, const op::LayernormBackward& norm);
void lower(Lowering& lowering, const op::RmsNorm& norm);
void lower(Lowering& lowering, const op::RmsNormBackward& norm);
void lower(Lowering& lowering, const op::Reduction& reduction);
void lower(Lowering& lowering, const op::Resample& pool);
void lower(Lowering& lowering, const op::Sdpa& sdpa);
void lower(Lowering& lowering, const op::Softmax& softmax);

void lower(Lowering& lowering,
           const op::OneOf<op::Opaque, op::Rope, op::Gather, op::GroupedMatmul, op::BlockScaleDequantize,
                           op::BlockScaleQuantize> auto& /*op*/) {
    sdk::decline(sformat("oneDNN has no primitive for {}", lowering.node().op_name()));
}

}  // namespace claimgate::onednn
