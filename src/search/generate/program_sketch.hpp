#pragma once

#include "onnx/model.hpp"
#include "search/generate/dice.hpp"
#include "search/specimen.hpp"

namespace claimgate::search {

// One random program in the making. Each op is spelled for ONNX or for PyTorch.
class ProgramSketch {
public:
    struct Value {
        std::string name;
        Dims dims;

        std::int64_t rank() const { return std::ssize(dims); }
    };
    // A window that is the same on both spatial axes.
    struct Sliding {
        std::int64_t size, stride, padding;
    };

    ProgramSketch(Dice& its_dice, DataType type, bool is_torch);

    Dice& dice;
    std::size_t node_count() const { return form_.graph.nodes.size(); }

    Value input(const Dims& dims) { return given(form_.graph.inputs, dims, -2, 2); }
    Value weight(const Dims& dims, double low, double high) {
        return given(form_.graph.constants, dims, low, high);
    }

    // `op` has ONNX's name.
    Value unary(const std::string& op, const Value& x);
    Value binary(const std::string& op, const Value& a, const Value& b);
    Value with_number(const std::string& op, const Value& x, double number);
    Value clip(const Value& x, double low, double high);
    // Casts to half and back.
    Value narrowed(const Value& x);
    Value reduce(const std::string& op, const Value& x, std::int64_t axis);
    Value softmax(const Value& x, std::int64_t axis);
    Value matmul(const Value& a, const Value& b);
    Value gemm(const Value& a, const Value& b, const Value& c, double alpha, double beta);
    Value convolution(const Value& x, const Value& w, const std::optional<Value>& bias, Sliding window);
    Value pooling(const Value& x, bool takes_largest, Sliding window);
    Value batchnorm(const Value& x);
    Value layernorm(const Value& x);

    Value transpose(const Value& x, const Dims& order);
    Value reshape(const Value& x, const Dims& dims);
    Value slice(const Value& x, std::int64_t axis, std::int64_t first, std::int64_t end, std::int64_t step);
    Value concat(const Value& a, const Value& b, std::int64_t axis);
    // Pads the last two axes.
    Value pad(const Value& x, std::int64_t before, std::int64_t after, double number);

    Specimen ending_in(const std::vector<Value>& outputs);

private:
    struct Onnx {
        std::string op;
        std::vector<std::string> inputs;
        std::vector<onnx::Attribute> attributes;
    };
    // In `arguments`, each $ stands for the next of the ONNX node's inputs.
    Value add(const Dims& dims, Onnx node, const std::string& torch_op, const std::string& arguments);
    Value given(std::vector<onnx::Tensor>& list, const Dims& dims, double low, double high);
    // A constant that only ONNX needs.
    std::string integers(const Dims& numbers);
    std::string real(double number);
    std::string next_name() { return sformat("v{}", names_++); }

    onnx::Type type_;
    bool is_torch_;
    onnx::Model form_;
    std::vector<onnx::Tensor> literals_;
    std::map<std::string, std::string> fills_;
    int names_ = 0;
};

}  // namespace claimgate::search
