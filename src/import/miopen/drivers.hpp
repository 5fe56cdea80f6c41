#pragma once

#include "import/case_builder.hpp"
#include "import/miopen/command.hpp"

// What the readers of MIOpenDriver's commands share.
namespace claimgate::importing {

using DriverWords = std::span<const std::string_view>;

Dims image(std::int64_t first, std::int64_t channels, Dims spatial);
// `layout` is such as "NHWC"; empty means that channels come first.
Shape laid_out_as(std::string_view layout, DataType type, const Dims& dims);
Candidate ending_in(CaseBuilder& builder, Uid result, const std::string& name, const Shape& shape);

// `conv` and `CBAInfer`.
std::vector<Candidate> driver_convolution(DriverWords words, DataType type);
std::vector<Candidate> driver_fusion(DriverWords words, DataType type);

}  // namespace claimgate::importing
