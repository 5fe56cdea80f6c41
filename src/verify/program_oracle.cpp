#include "verify/program_oracle.hpp"

#include <ranges>

namespace claimgate {
namespace {

using Expectations = std::map<Uid, programs::Expectation>;

void add_whole_outputs(const Expectations& expected, const TensorViews& outputs,
                       const numerics::Tolerances& tolerances, numerics::Comparison& comparison) {
    const bool has_matched = comparison.matches();
    for (const auto& [uid, expectation] : expected) {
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

numerics::Comparison compare_with(const Expectations& expected, const Graph& graph,
                                  const TensorViews& outputs) {
    numerics::Comparer comparer(graph, outputs, {});
    for (const auto& [uid, expectation] : expected) {
        comparer.add(uid, Box::whole(expectation.array().dims), expectation.array());
    }
    return comparer.finish();
}

}  // namespace

void ProgramOracle::take_inputs(std::size_t input_set, const TensorViews& inputs,
                                const numerics::Settings& settings) {
    if (input_set_ != input_set) {
        forget();
        expected_ = program.expect(inputs, settings, !depends_on_inputs_);
        input_set_ = input_set;
        // One of a kernel's results may be constant, as long as another shows that it did its work.
        if (kernel_of(graph_) != nullptr &&
            std::ranges::any_of(std::views::values(expected_), &programs::Expectation::depends_on_inputs)) {
            depends_on_inputs_ = true;
            std::ranges::for_each(std::views::values(expected_),
                                  &programs::Expectation::allow_to_be_constant);
        }
    }
}

void ProgramOracle::expect(const numerics::TileReader& sink) const {
    for (const auto& [uid, expectation] : expected_) {
        sink(uid, Box::whole(expectation.array().dims), expectation.array());
    }
}

void ProgramOracle::conclude(const TensorViews& outputs, const numerics::Tolerances& tolerances,
                             numerics::Comparison& comparison) const {
    add_whole_outputs(expected_, outputs, tolerances, comparison);
}

numerics::Comparison ProgramOracle::compare_again(const Graph& other, const TensorViews& tensors,
                                                  const numerics::Settings& settings) const {
    const Expectations expected = program.with_graph(other).expect(tensors, settings, false);
    numerics::Comparison comparison = compare_with(expected, other, tensors);
    add_whole_outputs(expected, tensors, {}, comparison);
    return comparison;
}

bool ProgramOracle::is_outside_domain() const {
    return std::ranges::any_of(expected_, [&](const auto& each) {
        const Array& array = each.second.array();
        return is_floating(graph_.tensor(each.first).type) &&
               4 * std::ranges::count(array.errors, infinity) > array.size();
    });
}

bool ProgramOracle::is_wrong_itself(const TensorViews& inputs,
                                    const std::vector<numerics::Mismatch>& mismatches) const {
    const TensorData own = program.run_unwidened(inputs);
    const std::vector<numerics::Mismatch> its_own = compare_with(expected_, graph_, views_of(own)).mismatches;
    return std::ranges::all_of(mismatches, [&](const numerics::Mismatch& mismatch) {
        return std::ranges::count(its_own, mismatch.uid, &numerics::Mismatch::uid) > 0 ||
               expected_.at(mismatch.uid).judge_together(own.at(mismatch.uid));
    });
}

double ProgramOracle::spread() const {
    double widest = 0;
    for (const auto& [uid, expectation] : expected_) {
        widest = std::max(widest, expectation.spread());
    }
    return widest;
}

}  // namespace claimgate
