#pragma once

#include "catalog/case.hpp"
#include "programs/program.hpp"

namespace claimgate {

// What a program must give. Its inputs never change, so the answer is kept. Throws as a Program does.
class ProgramOracle {
public:
    ProgramOracle(const Case& subject, const std::optional<std::string>& python)
        : program(subject.graph, python) {}

    void forget() { expected_.clear(); }
    void expect(const TensorViews& inputs, const numerics::Settings& settings,
                const numerics::TileReader& sink);
    // Adds what only the whole of an output shows, for those that have no fixed tolerance.
    void conclude(const TensorViews& outputs, const numerics::Tolerances& tolerances,
                  numerics::Comparison& comparison) const;

    // The widest of the outputs' own.
    double spread() const;

    programs::Program program;

private:
    std::map<Uid, programs::Expectation> expected_;
};

}  // namespace claimgate
