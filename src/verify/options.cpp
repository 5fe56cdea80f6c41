#include "verify/options.hpp"

namespace claimgate {

std::vector<std::string> arguments_for(const VerificationOptions& options) {
    // A new member stops this line from compiling, until someone decides whether `merge` must compare it.
    const auto& [mode, tolerances, sdpa, passes, repeats, keep_failures, names_causes, device_index,
                 timeout_seconds, python] = options;
    std::vector<std::string> arguments;
    if (mode != VerificationMode::Auto) {
        arguments.push_back(sformat("--verification-mode={}", verification_modes[mode]));
    }
    if (tolerances != ToleranceSource::Derived) {
        arguments.push_back(sformat("--tolerances={}", tolerance_sources[tolerances]));
    }
    if (sdpa != numerics::SdpaMeaning::Earlier) {
        arguments.push_back(sformat("--sdpa-meaning={}", numerics::sdpa_meanings[sdpa]));
    }
    if (passes != default_passes()) {
        arguments.push_back("--passes=" + join(pass_names.of_all(passes), ","));
    }
    if (repeats != 1) {
        arguments.push_back(sformat("--repeat={}", repeats));
    }
    return arguments;
}

}  // namespace claimgate
