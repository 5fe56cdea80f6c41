#include "verify/program_oracle.hpp"

namespace claimgate {

void ProgramOracle::expect(const TensorViews& inputs, const numerics::Settings& settings,
                           const numerics::TileReader& sink) {
    if (expected_.empty()) {
        expected_ = program.expect(inputs, settings);
    }
    for (const auto& [uid, expectation] : expected_) {
        sink(uid, Box::whole(expectation.array().dims), expectation.array());
    }
}

void ProgramOracle::conclude(const TensorViews& outputs, const numerics::Tolerances& tolerances,
                             numerics::Comparison& comparison) const {
    const bool has_matched = comparison.matches();
    for (const auto& [uid, expectation] : expected_) {
        if (tolerances.contains(uid)) {
            continue;
        }
        if (auto mismatch = has_matched ? expectation.judge_together(outputs.at(uid)) : std::nullopt) {
            comparison.mismatches.push_back(std::move(*mismatch));
        }
        if (std::string weakness = expectation.weakness(); !weakness.empty()) {
            comparison.weaknesses.push_back(std::move(weakness));
        }
    }
}

double ProgramOracle::spread() const {
    double widest = 0;
    for (const auto& [uid, expectation] : expected_) {
        widest = std::max(widest, expectation.spread());
    }
    return widest;
}

}  // namespace claimgate
