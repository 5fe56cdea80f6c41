#pragma once

#include "catalog/case.hpp"
#include "config/engine_config.hpp"
#include "numerics/compare.hpp"
#include "verify/program_oracle.hpp"

// Guesses at why an engine's outputs are wrong. Each is tested on those outputs before it is reported.
namespace claimgate {

struct WrongRun {
    const Case& subject;
    TensorViews tensors;  // As the engine left them.
    numerics::Settings settings;
    Pass pass;
    numerics::Mismatch mismatch;
    // That pass separates rounding from a small bug. Without it, a wide bound may hide one.
    bool has_exact_pass = false;
    const ProgramOracle* program = nullptr;
};

// A line, if the outputs would be right had some tensors been packed in row-major order.
std::string ignored_strides(const WrongRun& run);

struct Cause {
    std::string what;  // Follows "consistent with".
    numerics::Settings settings;
    Allowances to_allow;
    std::string advice;  // If no allowance covers it.
};

// The other arithmetic, or meaning, under which these outputs would be right. The mildest come first.
std::vector<Cause> causes_that_fit(const WrongRun& run);

// Includes the lines to paste into a configuration, if the cause can be allowed.
std::string describe(const Cause& cause, const Case& subject, const std::string& engine,
                     const EngineConfig& config);

}  // namespace claimgate
