#pragma once

#include "catalog/case.hpp"
#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "verify/options.hpp"

namespace claimgate {

// The fault of a driver or a device, and not of the case.
class GpuReferenceFailed : public Error {
public:
    using Error::Error;
};

// Why the OpenCL reference cannot judge this case, if it cannot. In auto mode only a real GPU serves.
// This and the next throw GpuReferenceFailed.
std::optional<std::string> why_no_gpu_reference(const Case& subject, const VerificationOptions& options);

// The host memory that it takes, which is whole arrays in both processes.
double gpu_reference_bytes(const Graph& graph);

// Does what numerics::compute_reference() does, on the device.
Arrays compute_gpu_reference(const Case& subject, std::string_view graph_text, const TensorViews& inputs,
                             const numerics::Settings& settings, const VerificationOptions& options);

// The device that `--verification-mode gpu` would use, or why there is none.
std::string describe_gpu_reference(const VerificationOptions& options);

}  // namespace claimgate
