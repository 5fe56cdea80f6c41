#pragma once

#include "import/onnx/shaped_model.hpp"

namespace claimgate::importing {

struct ValidValues {
    std::optional<std::pair<double, double>> range;  // Nothing if any that its type is drawn with will do.
    std::vector<double> listed;                      // In place of a range.
};

// What one input of these nodes may hold, such as token ids within the vocabulary. Nothing if that is not
// known, as for a shape: an engine might then rightly refuse what was drawn.
std::optional<ValidValues> valid_values(const ShapedModel& model, std::span<const onnx::Node* const> nodes,
                                        const std::string& input);

}  // namespace claimgate::importing
