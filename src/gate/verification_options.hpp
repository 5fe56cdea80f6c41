#pragma once

#include "base/spelling.hpp"

namespace claimgate {

// Where the expected outputs of a `full` case come from. Auto takes the first of the others that can serve.
enum class VerificationMode { Auto, Golden, Gpu, Cpu };
inline constexpr auto verification_modes =
    spell<VerificationMode>("verification mode", "auto", "golden", "gpu", "cpu");

struct VerificationOptions {
    VerificationMode mode = VerificationMode::Auto;
    // For the GPU reference's worker, as for an engine's.
    int device_index = 0;
    double timeout_seconds = 300;
};

}  // namespace claimgate
