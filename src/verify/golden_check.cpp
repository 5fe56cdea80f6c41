#include "verify/case_data.hpp"
#include "verify/golden_walk.hpp"
#include "verify/program_oracle.hpp"

namespace claimgate {
namespace {

using enum GoldenResult::Status;

GoldenResult check_case(Case& subject, const VerificationOptions& options) {
    const Graph& graph = subject.graph;
    switch (subject.golden.state(graph)) {
    case GoldenFiles::State::None:
        return {.status = Skipped, .reason = "it has no golden data"};
    case GoldenFiles::State::NotPulled:
        return {.status = Skipped, .reason = "its golden data is not on this machine; run `dvc pull`"};
    case GoldenFiles::State::InputsOnly:
        return {.status = Skipped, .reason = "it has golden inputs, but no outputs"};
    case GoldenFiles::State::Partial:
        throw Error({subject.golden.missing_files(graph).front().string()},
                    "it is missing, but other files of the case are there");
    case GoldenFiles::State::Complete:
        break;
    }
    if (graph.outputs().empty()) {
        return {.status = Skipped, .reason = "its outputs are empty"};
    }
    const bool is_program = has_program_reference(subject);
    if (auto obstacle = is_program ? std::nullopt : why_no_cpu_reference(subject)) {
        return {.status = Skipped, .reason = *obstacle};
    }
    lay_out_batches(subject, true);
    if (auto advice = why_too_large(bytes_to_check(graph))) {
        throw Error(*advice);
    }
    if (subject.metadata.sample) {
        return {.status = Skipped,
                .reason = "it is too large to compute whole, as its metadata's sample says"};
    }
    const TensorData inputs = subject.golden.read(subject.graph, graph.inputs());
    const TensorData outputs = subject.golden.read(subject.graph, graph.outputs());
    numerics::GoldenComparer comparer(graph, views_of(outputs),
                                      fixed_tolerances(subject, {}, options.tolerances));
    const auto compare = [&](Uid uid, const Box& box, const Array& array) { comparer.add(uid, box, array); };
    try {
        if (is_program) {
            ProgramOracle program(subject, options.python);
            program.take_inputs(0, views_of(inputs), {options.sdpa});
            program.expect(compare);
        } else {
            numerics::stream_reference(subject.graph, views_of(inputs), {options.sdpa}, compare);
        }
    } catch (const Interrupted&) {
        throw;
    } catch (const Error& error) {
        if (!is_program) {
            throw;
        }
        return {.status = Skipped, .reason = error.what()};
    }
    const numerics::Comparison comparison = comparer.finish();
    if (!comparison.matches()) {
        return {.status = Failed, .reason = describe(comparison.mismatches)};
    }
    return comparison.is_weak() ? GoldenResult{.status = Skipped, .reason = describe_weakness(comparison)}
                                : GoldenResult{};
}

}  // namespace

void check_golden(const fs::path& tree, const GoldenOptions& options, const GoldenSink& sink) {
    const auto on_case = [&](const OpenBundle&, Case& subject) {
        return check_case(subject, options.verification);
    };
    walk_cases(tree, options.selection, {on_case}, sink);
}

}  // namespace claimgate
