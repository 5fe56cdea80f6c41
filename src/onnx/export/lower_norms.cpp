#include "onnx/export/lowering.hpp"

namespace claimgate::to_onnx {
namespace {

Dims last(const Dims& dims, std::int64_t count) {
    require(count >= 1 && count <= std::ssize(dims), "one or more of the last axes must be normalised");
    return {dims.end() - count, dims.end()};
}

}  // namespace

void lower(Lowering& model, const op::BatchnormInference& norm) {
    require(model.dims(norm.x).size() >= 2, "x must have a rank of 2 or more");
    const Dims channels{model.dims(norm.x)[1]};
    const auto ports = {op::Port(norm.x),        op::Port(norm.y),     op::Port(norm.mean),
                        op::Port(norm.variance), op::Port(norm.scale), op::Port(norm.bias)};
    const DataType type = norm.epsilon ? model.common_type(ports) : model.wide_type(ports);
    Value scale = model.read(norm.scale, type, channels);
    Value variance = model.read(norm.variance, type, channels);
    if (!norm.epsilon) {  // Then it is 1 / sqrt(variance + epsilon), which ONNX takes only within the scale.
        scale = model.apply("Mul", {scale, variance});
        variance = model.table(type, channels, [](std::int64_t) { return 1.0F; });
    }
    const Builder::Inputs inputs{model.read(norm.x, type), scale, model.read(norm.bias, type, channels),
                                 model.read(norm.mean, type, channels), variance};
    const float epsilon = norm.epsilon ? model.scalar(*norm.epsilon) : 0;
    model.write(norm.y, model.apply("BatchNormalization", inputs, {{"epsilon", epsilon}}));
}

void lower(Lowering& model, const op::Layernorm& norm) {
    const Dims row = last(model.dims(norm.x), norm.normalized_dim_count);
    const DataType type = model.common_type({norm.x, norm.scale, norm.bias, norm.y});
    if (type == DataType::Double) {
        sdk::decline("ONNX's LayerNormalization has no statistics in double");
    }
    std::vector<DataType> types{type};
    types.resize(norm.inv_variance ? 3 : (norm.mean ? 2 : 1), DataType::Float);
    const std::vector<Value> results = model.apply(
        "LayerNormalization",
        {model.read(norm.x, type), model.read(norm.scale, type, row), model.read(norm.bias, type, row)},
        {{"axis", -std::ssize(row)}, {"epsilon", model.scalar(norm.epsilon)}}, types);
    model.write(norm.y, results[0]);
    if (norm.mean) {
        model.write_reshaped(*norm.mean, results[1]);
    }
    if (norm.inv_variance) {
        model.write_reshaped(*norm.inv_variance, results[2]);
    }
}

void lower(Lowering& model, const op::RmsNorm& norm) {
    const Dims& dims = model.dims(norm.x);
    const auto axes = op::rms_norm_axis_count(dims, model.dims(norm.scale));
    const Dims row = last(dims, axes);
    const auto ports = {op::Port(norm.x), op::Port(norm.scale), norm.bias, op::Port(norm.y)};
    const DataType wide = model.wide_type(ports);
    const DataType type = norm.bias ? wide : model.common_type(ports);
    const float epsilon = model.scalar(norm.epsilon);

    model.need_opset(23);
    const Value y =
        model.apply("RMSNormalization", {model.read(norm.x, type), model.read(norm.scale, type, row)},
                    {{"axis", -axes}, {"epsilon", epsilon}, {"stash_type", element_type(wide)}});
    model.write(norm.y, norm.bias ? model.apply("Add", {y, model.read(*norm.bias, type, row)}) : y);
    if (norm.inv_rms) {  // The operator keeps it to itself.
        const Value x = model.read(norm.x, wide);
        const Value mean_square =
            model.apply("ReduceMean", {model.apply("Mul", {x, x}), model.list(axes_from(-axes, axes))});
        const Value rms =
            model.apply("Sqrt", {model.apply("Add", {mean_square, model.constant(epsilon, wide)})});
        model.write_reshaped(*norm.inv_rms, model.apply("Reciprocal", {rms}));
    }
}

}  // namespace claimgate::to_onnx
