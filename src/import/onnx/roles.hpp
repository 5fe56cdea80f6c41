#pragma once

#include "onnx/model.hpp"

namespace claimgate::importing {

// What a constant is to the node that reads it.
enum class InputRole {
    Operand,    // It is learned, unless it is a single number of a formula.
    Setting,    // A shape, an axis, a count or a threshold. Another value would make it another node.
    Weight,     // It is learned, whatever it holds.
    Scale,      // Of a quantised tensor.
    ZeroPoint,  // The same.
};

InputRole role_of_input(const onnx::Node& node, std::size_t index);

}  // namespace claimgate::importing
