#pragma once

#include "import/onnx/formula_numbers.hpp"
#include "onnx/model.hpp"

namespace claimgate::importing {

// Gives a node stand-ins for the attributes that hold learned values, as those of ai.onnx.ml do. Says whether
// it had any. One for which there is no stand-in is left as an empty EncodedAttribute.
bool forget_learned_attributes(onnx::Node& node, const FormulaNumbers& formula_numbers);

}  // namespace claimgate::importing
