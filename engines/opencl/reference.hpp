#pragma once

#include "numerics/reference.hpp"
#include "opencl/device.hpp"

// As their namesakes in numerics, on an OpenCL device.
namespace claimgate::opencl {

std::optional<std::string> missing_feature(const Graph& graph, const Device& device);

Arrays compute_reference(const Graph& graph, const TensorViews& inputs, const numerics::Settings& settings,
                         Device& device);

}  // namespace claimgate::opencl
