#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnx/model.hpp"

namespace claimgate::to_onnx {

// ONNX's number for a type. Declines a type that it lacks.
int element_type(DataType type);

// A tensor inside a model.
struct Value {
    std::string name;
    DataType type = DataType::Unset;
};

using Attribute = onnx::Attribute;

// An ONNX model under construction.
class Builder {
public:
    using Inputs = std::vector<Value>;
    using Attributes = std::vector<Attribute>;

    Value input(DataType type, const Dims& dims);
    void output(const Value& value, const Dims& dims);
    // Has ONNX Runtime refuse the model if it infers other dims.
    void expect(const Value& value, const Dims& dims);

    // A constant of rank 0.
    Value constant(double number, DataType type);
    // A list of int64, as operators take shapes and axes.
    Value list(const Dims& integers);

    // Adds a node with one result, of its first input's type.
    Value apply(std::string_view op, const Inputs& inputs, const Attributes& attributes = {});
    std::vector<Value> apply(std::string_view op, const Inputs& inputs, const Attributes& attributes,
                             const std::vector<DataType>& results);
    Value test(std::string_view op, const Inputs& inputs);
    Value where(const Value& condition, const Value& if_true, const Value& if_false);
    Value cast(const Value& value, DataType type);
    Value reshape(const Value& value, const Dims& dims) { return apply("Reshape", {value, list(dims)}); }
    Value expand(const Value& value, const Dims& dims) { return apply("Expand", {value, list(dims)}); }

    // Providers gain kernels for a new opset late, so a model asks for the oldest that will do.
    void need_opset(int version);

    // The operators that do the work, such as "Conv+Add+Relu".
    std::string summary() const;
    std::string encoded() const;

private:
    Value fresh(DataType type);
    Value initializer(DataType type, const Dims& dims, std::span<const std::byte> content);

    onnx::Graph graph_;
    std::vector<std::string> operators_;
    int values_ = 0;
    int opset_ = 18;
};

}  // namespace claimgate::to_onnx
