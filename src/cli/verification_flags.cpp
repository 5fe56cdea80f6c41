#include "cli/verification_flags.hpp"

namespace claimgate::cli {
namespace {

Passes parse_passes(const std::string& list) {
    Passes passes{Pass::Ordinary};
    for (const std::string_view word : split(list, ',')) {
        if (word == "default" || word == "all") {
            passes.merge(default_passes());
        } else if (!pass_names.find(trim(word))) {
            throw Error(pass_names.unknown(word));
        }
        passes.insert(word == "all" ? Pass::NonFinite : pass_names.find(trim(word)).value_or(Pass::Ordinary));
    }
    return passes;
}

}  // namespace

void declare_verification(Flags& flags, VerificationOptions& options) {
    flags.choice("--verification-mode", verification_modes, options.mode, "Where expected outputs come from");
    declare_tolerances(flags, options);
    declare_sdpa_meaning(flags, options);
    flags.call("--passes", "LIST", "Those to run besides ordinary, joined by commas; or default, or all",
               [&](const std::string& list) { options.passes = parse_passes(list); });
    flags.call("--repeat", "N", "Run each pass N times, to show races", [&](const std::string& word) {
        assign(options.repeats, word);
        if (options.repeats < 1) {
            throw Error("give a number of 1 or more");
        }
    });
    flags.value("--keep-failures", "DIR", options.keep_failures, "Save a bundle that repeats each mismatch");
}

void declare_tolerances(Flags& flags, VerificationOptions& options) {
    flags.choice("--tolerances", tolerance_sources, options.tolerances,
                 "Bounds derived for each element (default), or upstream's fixed table");
}

void declare_sdpa_meaning(Flags& flags, VerificationOptions& options) {
    flags.choice("--sdpa-meaning", numerics::sdpa_meanings, options.sdpa,
                 "Which of upstream's meanings a missing scale and a left bound have (default earlier)");
}

}  // namespace claimgate::cli
