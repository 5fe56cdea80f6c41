#pragma once

#include "catalog/case.hpp"
#include "programs/program.hpp"

namespace claimgate {

// What a program must give. It keeps the answer for the latest inputs. Throws as a Program does.
class ProgramOracle {
public:
    ProgramOracle(const Case& subject, const std::optional<std::string>& python)
        : program(subject.graph, programs::borrow_python(python)), graph_(subject.graph) {}

    // Evaluates the program, unless that set of inputs was the latest. The functions below are about those.
    void take_inputs(std::size_t input_set, const TensorViews& inputs, const numerics::Settings& settings);
    void forget() { input_set_.reset(); }

    void expect(const numerics::TileReader& sink) const;
    // Adds what only the whole of an output shows, for those that have no fixed tolerance.
    void conclude(const TensorViews& outputs, const numerics::Tolerances& tolerances,
                  numerics::Comparison& comparison) const;
    // Both of those. `tensors` are laid out as the other graph's, which may have other strides.
    numerics::Comparison compare_again(const Graph& other, const TensorViews& tensors,
                                       const numerics::Settings& settings) const;

    // Whether much of an output is undefined, or overflows.
    bool is_outside_domain() const;
    // Whether each of those outputs is also out of bounds if PyTorch runs the form in its own types.
    bool is_wrong_itself(const TensorViews& inputs, const std::vector<numerics::Mismatch>& mismatches) const;

    // The largest spread among the outputs.
    double spread() const;

    programs::Program program;

private:
    const Graph& graph_;
    std::optional<std::size_t> input_set_;
    std::map<Uid, programs::Expectation> expected_;
    bool depends_on_inputs_ = false;  // Some set has shown that a kernel's outputs do.
};

}  // namespace claimgate
