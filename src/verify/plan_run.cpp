#include "verify/plan_run.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "results/notes.hpp"
#include "verify/case_data.hpp"
#include "verify/kept_failure.hpp"

namespace claimgate {
namespace {

// What one execution showed.
struct Finding {
    Answer answer;
    numerics::Comparison comparison;
    std::vector<std::string> stray_writes;

    bool has_run() const { return answer.status == Status::Ok; }
    bool is_right() const { return has_run() && comparison.matches() && stray_writes.empty(); }
};

class Runner {
public:
    Runner(const PlanRun& run, const Plugin::Ask& ask, const Checks& checks)
        : run_(run), ask_(ask), result_{.checks = checks} {}

    Verification run_all() && {
        std::optional<Verification> excused;
        for (const std::size_t input_set : run_.input_sets) {
            if ((run_.oracle.input_sets()[input_set].is_last_resort && has_verified_others_) ||
                try_inputs(input_set)) {
                continue;
            }
            if (result_.execution.status != Status::Ok || !run_.is_excused(*result_.outcome, inputs().pass)) {
                return std::move(result_);
            }
            excused = excused.value_or(result_);
        }
        if (excused) {
            return std::move(*excused);
        }
        if (run_.oracle.compares()) {
            conclude();
        }
        return std::move(result_);
    }

private:
    const numerics::InputSet& inputs() const { return run_.oracle.input_sets()[input_set_]; }

    // Every other run has new addresses. So kept pointers show, and so does what is kept by address.
    void move_if_due(bool takes_inputs_along) {
        if (executions_ % 2 == 1) {
            run_.tensors.move(takes_inputs_along);
        }
    }

    // False if an op refuses them.
    bool load_inputs() {
        try {
            run_.tensors.load_inputs(inputs().draw);
        } catch (const Interrupted&) {
            throw;
        } catch (const Unverifiable&) {
            throw;
        } catch (const Error&) {
            return false;
        }
        if (run_.oracle.is_outside_domain(input_set_, run_.tensors.views())) {
            note_once(notes::outside_domain);
            return false;
        }
        return true;
    }

    void note_once(const notes::Note& note) {
        if (std::ranges::count(result_.checks.notes, note.phrase) == 0) {
            result_.checks.notes.emplace_back(note.phrase);
        }
    }

    bool is_reference_wrong_too(const Finding& finding) const {
        return finding.has_run() && finding.stray_writes.empty() &&
               run_.oracle.is_wrong_itself(run_.tensors.views(), finding.comparison.mismatches);
    }

    numerics::Comparison compare(bool will_recur) {
        const TensorViews views = run_.tensors.views();
        if (!run_.oracle.compares()) {
            scan_.scan(views, marker_);
            return {.mismatches = scan_.unwritten()};
        }
        std::optional<numerics::Sampling> sampling;
        if (run_.oracle.samples()) {
            scan_.scan(views, marker_);
            sampling = {.seed = run_.subject.metadata.seed + input_set_, .suspects = scan_.suspects()};
        }
        numerics::Comparer comparer(run_.subject.graph, views, run_.tolerances, marker_);
        run_.oracle.expect(
            {input_set_, views, run_.tolerances, sampling ? &*sampling : nullptr, will_recur},
            [&](Uid uid, const Box& box, const Array& expected) { comparer.add(uid, box, expected); });
        numerics::Comparison comparison = comparer.finish(sampling.has_value());
        if (const ProgramOracle* program = run_.oracle.program()) {
            program->conclude(views, run_.tolerances, comparison);
        }
        if (comparison.compared < comparison.elements) {
            scan_.add_to(comparison);
        }
        return comparison;
    }

    Finding execute(bool will_recur) {
        ++executions_;
        run_.tensors.prepare(marker_);
        Finding finding{ask_({Request::Kind::Execute, run_.engine.index, run_.graph_text,
                              run_.tensors.table(), run_.subject.key})};
        if (finding.has_run()) {
            finding.stray_writes = run_.tensors.stray_writes(marker_);
            finding.comparison = compare(will_recur || run_.has_successor);
        }
        return finding;
    }

    std::uint64_t hash_of_outputs() const {
        std::uint64_t hash = 0;
        for (const Tensor* output : run_.subject.graph.outputs()) {
            hash = hash * 31 + quick_hash(run_.tensors.views().at(output->uid));
        }
        return hash;
    }

    bool try_inputs(std::size_t input_set) {
        input_set_ = input_set;
        move_if_due(false);
        if (!load_inputs()) {
            move_if_due(false);  // Back, so that the next inputs make the move.
            return true;
        }
        // A lone set is run twice, since a plan may be right only once.
        const std::size_t runs =
            std::max<std::size_t>({markers_.size(), static_cast<std::size_t>(run_.options.repeats),
                                   run_.input_sets.size() == 1 ? 2U : 1U});
        std::map<numerics::Marker, std::uint64_t> first_hashes;  // An output's gaps hold the marker.
        for (std::size_t repeat = 0; repeat < runs; ++repeat) {
            if (repeat > 0) {
                move_if_due(true);
            }
            marker_ = markers_[repeat % markers_.size()];
            const Finding finding = execute(repeat + 1 < runs);
            result_.execution = finding.answer;
            if (!finding.is_right() && input_set > 0 && is_reference_wrong_too(finding)) {
                note_once(notes::reference_is_wrong_too);
                return true;
            }
            if (!finding.is_right()) {
                fail(finding);
                return false;
            }
            if (run_.options.repeats > 1) {
                const std::uint64_t hash = hash_of_outputs();
                bits_differ_ = bits_differ_ || hash != first_hashes.try_emplace(marker_, hash).first->second;
            }
            if (run_.oracle.compares()) {
                take(finding.comparison, inputs().pass);
            }
        }
        return true;
    }

    void take(const numerics::Comparison& comparison, Pass pass) {
        if (!comparison.is_weak()) {
            result_.checks.passes.insert(pass);
            has_verified_others_ = has_verified_others_ || input_set_ > 0;
            const bool is_sampled = result_.checks.compared_elements < result_.checks.elements;
            if (pass == Pass::Exact && is_sampled && comparison.compared == comparison.elements) {
                note_once(notes::exact_pass_is_whole);
            }
        }
        if (input_set_ == 0) {
            weakness_ = describe_weakness(comparison);
            result_.checks.elements = comparison.elements;
            result_.checks.compared_elements = comparison.compared;
            result_.checks.unjudged_elements = comparison.unjudged;
        }
    }

    // The case is weak only if every pass is.
    void conclude() {
        Checks& checks = result_.checks;
        if (checks.passes.empty()) {
            result_.outcome = Outcome::WeakComparison;
            result_.reason = weakness_;
        } else {
            checks.oracle = run_.oracle.name();
        }
        if (kernel_of(run_.subject.graph) != nullptr && !checks.passes.empty() && !has_verified_others_) {
            checks.liberties.emplace_back(notes::only_examples.phrase);
        }
        if (bits_differ_) {
            checks.notes.emplace_back(notes::bits_differ.phrase);
        }
    }

    void fail(const Finding& finding) {
        const Pass pass = inputs().pass;
        result_.checks.passes.clear();
        result_.checks.failed_pass = pass;
        std::vector<std::string> lines = finding.stray_writes;
        if (!finding.comparison.matches()) {
            lines.push_back(describe(finding.comparison.mismatches));
        }
        if (input_set_ > 0) {
            lines.push_back(sformat("this is the {} pass, on {}", pass_names[pass], inputs().what));
        }
        if (!finding.has_run()) {
            result_.outcome = Outcome::ExecutionFailed;
            result_.reason = input_set_ > 0 ? lines.back() : "";
            return;
        }
        result_.outcome = finding.stray_writes.empty() ? Outcome::Mismatch : Outcome::StrayWrite;
        result_.checks.oracle = run_.oracle.compares() ? run_.oracle.name() : "";
        if (run_.is_trial) {
            return;
        }
        if (input_set_ == 0 && is_reference_wrong_too(finding)) {
            lines.emplace_back("the reference itself, run by PyTorch on the CPU, is also out of bounds here");
        }
        const std::string kept =
            run_.options.keep_failures && run_.oracle.compares() ? keep(join(lines, "\n")) : "";
        if (executions_ > 1 && is_right_on_a_new_plan()) {
            lines.push_back(
                sformat("that was the plan's run number {}; a new plan is right on the same inputs, so look "
                        "for a race, or for state that a run leaves behind",
                        executions_ - 1));
        } else if (!finding.comparison.matches()) {
            result_.mismatch = finding.comparison.mismatches.front();
        }
        result_.reason = trim(join(lines, "\n") + '\n' + kept);
    }

    bool is_right_on_a_new_plan() {
        Finding again{ask_({.kind = Request::Kind::Release, .case_key = run_.subject.key})};
        if (again.has_run()) {
            move_if_due(true);
            again = execute(false);
        }
        // The worker is of no more use then.
        if (again.answer.has_fault()) {
            result_.execution = again.answer;
        }
        return again.is_right();
    }

    // Says where it went. The verdict stands even if it cannot be saved.
    std::string keep(const std::string& reason) const {
        const TensorViews views = run_.tensors.views();
        const auto expect = [&](const numerics::TileReader& sink) {
            run_.oracle.expect({input_set_, views, run_.tolerances}, sink);
        };
        const KeptFailure failure{run_.subject,
                                  run_.engine.info.name,
                                  reason,
                                  views,
                                  expect,
                                  run_.tolerances,
                                  run_.oracle.uses_golden_outputs() && input_set_ == 0};
        try {
            return "kept in " + failure.save(*run_.options.keep_failures).string();
        } catch (const Error& error) {
            return sformat("not kept: {}", error.what());
        }
    }

    const PlanRun& run_;
    const Plugin::Ask& ask_;
    const std::vector<numerics::Marker> markers_ = numerics::markers_for(run_.subject.graph);
    numerics::OutputScan scan_{run_.subject.graph};
    std::size_t input_set_ = 0;
    numerics::Marker marker_ = numerics::Marker::Lowest;
    Verification result_;
    std::string weakness_;
    int executions_ = 0;
    bool bits_differ_ = false;
    bool has_verified_others_ = false;  // Some set after the first.
};

}  // namespace

Verification run_on_one_plan(const PlanRun& run, const Checks& checks) {
    Verification result;
    const Answer last = run.engine.converse(run.subject.key, [&](const Plugin::Ask& ask) {
        result = Runner(run, ask, checks).run_all();
        return result.execution;
    });
    // It may have failed only beside other cases, or only when the plan was destroyed.
    const bool has_wrong_outputs =
        result.outcome == Outcome::Mismatch || result.outcome == Outcome::StrayWrite;
    if (last.status != Status::Ok && !has_wrong_outputs) {
        const bool names_its_pass = result.outcome == Outcome::ExecutionFailed;
        return {Outcome::ExecutionFailed, names_its_pass ? result.reason : "",
                Checks{.failed_pass = result.checks.failed_pass}, last};
    }
    return result;
}

}  // namespace claimgate
