#include "gate/gpu_reference.hpp"

namespace claimgate {

std::optional<std::string> why_no_gpu_reference(const Case& /*subject*/,
                                                const VerificationOptions& /*options*/) {
    return "there is no GPU reference; use --verification-mode auto or cpu";
}

numerics::Arrays compute_gpu_reference(const Case& subject, std::string_view /*graph_text*/,
                                       const numerics::Images& /*inputs*/,
                                       const numerics::Settings& /*settings*/,
                                       const VerificationOptions& options) {
    throw Error(*why_no_gpu_reference(subject, options));
}

}  // namespace claimgate
