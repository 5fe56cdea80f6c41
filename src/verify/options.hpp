#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "numerics/settings.hpp"
#include "tensor/pass.hpp"

namespace claimgate {

// Where the expected outputs of a `full` case come from. Auto takes the first of the others that can serve.
enum class VerificationMode { Auto, Golden, Gpu, Cpu };
inline constexpr auto verification_modes =
    spell<VerificationMode>("verification mode", "auto", "golden", "gpu", "cpu");

// What applies where neither the engine's configuration nor the metadata gives a tolerance.
enum class ToleranceSource { Derived, Upstream };
inline constexpr auto tolerance_sources =
    spell<ToleranceSource>("source of tolerances", "derived", "upstream");

struct VerificationOptions {
    VerificationMode mode = VerificationMode::Auto;
    ToleranceSource tolerances = ToleranceSource::Derived;
    numerics::SdpaMeaning sdpa = numerics::SdpaMeaning::Earlier;
    Passes passes = default_passes();
    int repeats = 1;
    std::optional<std::filesystem::path> keep_failures;
    bool names_causes = true;  // Of a mismatch, which takes further runs.
    // For the GPU reference's worker, as for an engine's.
    int device_index = 0;
    double timeout_seconds = 300;
    std::optional<std::string> python;  // That has the onnx package, for programs.
};

// The flags that bear on a verdict and are not at their defaults.
std::vector<std::string> arguments_for(const VerificationOptions& options);

}  // namespace claimgate
