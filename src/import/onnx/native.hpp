#pragma once

#include "import/case_builder.hpp"
#include "import/onnx/shaped_model.hpp"

namespace claimgate::importing {

// Some of a model's own nodes, as a model by themselves.
struct OnnxExcerpt {
    std::vector<const onnx::Node*> nodes;
    std::vector<std::string> outputs;
    bool is_whole = false;
    UserFiles files;
};

// Where the values of an excerpt come from and go. Any other that it reads is written into the form.
struct OnnxBinding {
    std::map<std::string, Uid> tensors;
    std::map<std::string, std::string> fixed_inputs;  // The bytes of those that only one value suits.
};

// The `nth` of a case, so that a kernel which takes one zero point for another goes wrong.
double stand_in_zero_point(DataType type, std::size_t nth);

// Makes the scale of each quantised bias the product of the other two.
void tie_scales(CaseBuilder& builder, const ShapedModel& model, const OnnxBinding& binding);

// Gives the builder's graph the excerpt as its native form. Equal excerpts get equal names.
void add_native_form(CaseBuilder& builder, const ShapedModel& model, const OnnxExcerpt& excerpt,
                     const OnnxBinding& binding);

// The excerpt as one opaque node, with inputs that are valid for it. `op` names it. Throws Inexpressible if
// it has an input that no tensor can hold.
Candidate opaque_case(const ShapedModel& model, const OnnxExcerpt& excerpt, const std::string& op,
                      bool with_golden_data);

}  // namespace claimgate::importing
