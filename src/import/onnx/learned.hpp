#pragma once

#include "import/onnx/shaped_model.hpp"

namespace claimgate::importing {

// Takes out of a model every value that training or calibration may have set, so that none can reach a tree,
// and a retrained model gives the same cases. A constant keeps its bytes only if it is a setting, such as a
// shape, or a number that formulas use, such as the square root of 2. Any other gets a `stand_in`.
// Unless the real ones will be read from its file, those that must stay equal become one.
void forget_learned_values(ShapedModel& model, bool will_be_read = false);

}  // namespace claimgate::importing
