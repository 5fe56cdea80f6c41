#include "cli/verification_flags.hpp"

namespace claimgate::cli {

void declare_verification(Flags& flags, VerificationOptions& options) {
    flags
        .choice("--verification-mode,--vm", verification_modes, options.mode,
                "Where expected outputs come from")
        .environment("HIPDNN_TEST_VERIFICATION_MODE");
}

std::vector<std::string> arguments_for(const VerificationOptions& options) {
    std::vector<std::string> arguments;
    if (options.mode != VerificationMode::Auto) {
        arguments.push_back(sformat("--verification-mode={}", verification_modes[options.mode]));
    }
    return arguments;
}

}  // namespace claimgate::cli
