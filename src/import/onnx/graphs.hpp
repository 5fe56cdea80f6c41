#pragma once

#include "import/findings.hpp"
#include "import/onnx/shaped_model.hpp"

namespace claimgate::importing {

// Adds a graph for each node, pattern and chain that can be expressed. `origin` names the model.
void find_in_model(ShapedModel model, const std::string& origin, const UserFiles& files, Findings& findings);

// Adds one graph with golden data, if the whole test can be that. Otherwise its nodes are imported as
// those of any model.
void find_in_test(const ShapedModel& test, const std::string& name, Findings& findings);

}  // namespace claimgate::importing
