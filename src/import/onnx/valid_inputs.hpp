#pragma once

#include "import/onnx/shaped_model.hpp"

namespace claimgate::importing {

struct ValidValues {
    std::optional<std::pair<double, double>> range;  // Nothing if any that its type is drawn with will do.
    std::vector<double> listed;                      // In place of a range.
};

// Knows what the inputs of some nodes may hold, such as token ids within the vocabulary.
class ValidInputs {
public:
    ValidInputs(const ShapedModel& model, std::span<const onnx::Node* const> nodes);

    // Nothing if that is not known, as for a shape: an engine might then rightly refuse what was drawn.
    std::optional<ValidValues> of(const std::string& input) const;

    struct Use {
        const OnnxNode& node;
        std::size_t index;  // Among its inputs.
    };

private:
    std::vector<Use> uses_of(const std::string& input) const;

    const ShapedModel& model_;
    std::vector<OnnxNode> nodes_;
    std::multimap<std::string, std::pair<std::size_t, std::size_t>>
        readers_;  // A node's place, and an index.
};

}  // namespace claimgate::importing
