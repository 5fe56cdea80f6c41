#pragma once

#include "onnx/export/builder.hpp"
#include "onnx/export/program.hpp"

namespace claimgate::to_onnx {

using sdk::require;

// What the lower() of each op works with: the model, and the graph's tensors as values in it.
class Lowering : public sdk::Lowering, public Builder {
public:
    Lowering(const Graph& graph, const sdk::LateScalars& known) : sdk::Lowering(graph, known, "ONNX") {}
    Program run() &&;

    // An ONNX operator has one type for all its operands. This is the one that loses nothing of these.
    DataType common_type(std::initializer_list<op::Port> ports) const;
    // For a formula of several operators, none of which may round to a narrow type.
    DataType wide_type(std::initializer_list<op::Port> ports) const;

    Value read(Uid uid, DataType type);
    Value read(Uid uid, DataType type, const Dims& shape);
    void write(Uid uid, const Value& result);
    void write_reshaped(Uid uid, const Value& result) { write(uid, reshape(result, dims(uid))); }

    Value table(DataType type, const Dims& shape, std::function<float(std::int64_t index)> element);
    // Repeats each slice along an axis until the axis has this extent. Updates `shape`.
    Value stretch(const Value& value, Dims& shape, std::size_t axis, std::int64_t extent);

private:
    Value stored_as(const Value& result, DataType type);

    std::map<Uid, Value> values_;
    Program program_;
};

// `count` axes, from `first` on.
Dims axes_from(std::int64_t first, std::int64_t count);

void lower(Lowering& model, const op::Convolution& conv);
void lower(Lowering& model, const op::Matmul& matmul);
void lower(Lowering& model, const op::Reduction& reduction);
void lower(Lowering& model, const op::Resample& pool);
void lower(Lowering& model, const op::Pointwise& pointwise);
void lower(Lowering& model, const op::BatchnormInference& norm);
void lower(Lowering& model, const op::Layernorm& norm);
void lower(Lowering& model, const op::RmsNorm& norm);
void lower(Lowering& model, const op::Sdpa& sdpa);
void lower(Lowering& model, const op::Softmax& softmax);
void lower(Lowering& model, const op::Gather& gather);

void lower(Lowering& model,
           const op::OneOf<op::Opaque, op::BatchnormTraining, op::BatchnormBackward, op::LayernormBackward,
                           op::RmsNormBackward, op::Rope, op::GroupedMatmul, op::BlockScaleDequantize,
                           op::BlockScaleQuantize> auto& /*op*/) {
    sdk::decline(sformat("the bridge has no ONNX form of {}", model.node().op_name()));
}

}  // namespace claimgate::to_onnx
