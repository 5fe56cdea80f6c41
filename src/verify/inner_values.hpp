#pragma once

#include "catalog/case.hpp"
#include "host/fleet.hpp"
#include "programs/cut.hpp"
#include "verify/shared_tensors.hpp"

namespace claimgate {

// Looks inside a program that an engine has run, by running it again with inner values as outputs.
class InnerValues {
public:
    // `inputs` are those of that run. The program has been evaluated on them.
    InnerValues(const Case& subject, const Engine& engine, programs::Program& program, TensorViews inputs,
                const numerics::Settings& settings)
        : case_(subject),
          engine_(engine),
          program_(program),
          inputs_(std::move(inputs)),
          settings_(settings) {}

    struct Finding {
        std::string obstacle;                   // Why nothing could be judged.
        std::optional<std::size_t> wrong_node;  // The first.
        std::vector<numerics::Mismatch> mismatches;
        std::int64_t values = 0;
        std::int64_t weak_values = 0;
        bool has_whole_formula = false;  // A value was right only as the end of an activation or a norm.
    };
    // Judges each node on the operands that the engine itself gave it.
    Finding judge_each_node();

    // For a program whose outputs are wrong: which node is the first, or which are wrong only together.
    std::string find_the_fault();
    std::string describe_fault(const Finding& finding) const;

private:
    Finding judge(std::size_t open, std::size_t end);
    void compare(const programs::Cut& cut, const TensorViews& outputs, Finding& finding);
    std::string describe_fusion(std::size_t first, std::size_t last) const;

    const Case& case_;
    const Engine& engine_;
    programs::Program& program_;
    TensorViews inputs_;
    numerics::Settings settings_;
    std::size_t node_count_ = program_.form().graph.nodes.size();
};

}  // namespace claimgate
