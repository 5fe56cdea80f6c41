#pragma once

#include "import/torch/call.hpp"

// A recorded form, as cases. Each throws Inexpressible if no graph can hold it.
namespace claimgate::importing {

// Of a form with one node, in our own ops. Each has the form too, if the call can run on its tensors.
std::vector<Candidate> cases_in_our_ops(const onnx::Model& form);

// As one opaque node of that type. `fills` has the values that suit its inputs, by their names, or is null.
Candidate program_case(onnx::Model form, const std::string& type, const json::Value& fills,
                       const json::Value* kernel = nullptr);

// Its multiply-adds, or else its elements. Nothing for an op whose work is not known.
std::optional<double> arithmetic_of(const TorchCall& call, const native::TorchValues& values,
                                    bool is_pointwise);

}  // namespace claimgate::importing
