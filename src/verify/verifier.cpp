#include "verify/verifier.hpp"

#include <algorithm>

#include "programs/noise.hpp"
#include "results/notes.hpp"
#include "verify/case_data.hpp"
#include "verify/causes.hpp"
#include "verify/inner_values.hpp"
#include "verify/plan_run.hpp"

namespace claimgate {
namespace {

const notes::Note& source_of_tolerance(const Case& subject, const EngineConfig& config) {
    const auto has_validator = [&](const Tensor* output) {
        return config.validator(subject.test_name, *output).has_value();
    };
    if (config.tolerance(subject.test_name) || std::ranges::any_of(subject.graph.outputs(), has_validator)) {
        return notes::configured_tolerance;
    }
    return subject.metadata.tolerance ? notes::metadata_tolerance : notes::table_tolerance;
}

Passes waived_passes(const Case& subject, const Engine& engine, const EngineConfig& config) {
    Passes waived;
    for (const ConfigEntry* skip : config.pass_skips(subject.test_name)) {
        if (skip->applies_to(engine.info, engine.target.platform)) {
            waived.insert(skip->passes.begin(), skip->passes.end());
        }
    }
    return waived;
}

// The expected failures that name their passes.
std::vector<const ConfigEntry*> failures_of_passes(const Case& subject, const Engine& engine,
                                                   const EngineConfig& config) {
    auto entries = config.matching(ConfigEntry::Kind::ExpectedFailure, subject.test_name);
    std::erase_if(entries, [&](const ConfigEntry* entry) {
        return entry->passes.empty() || entry->has_expired() ||
               !entry->applies_to(engine.info, engine.target.platform);
    });
    return entries;
}

// Notes in `checks` all that bears on this graph.
numerics::EngineArithmetic arithmetic_of(const Case& subject, const Engine& engine,
                                         const EngineConfig& config, bool exact_on_integers, Checks& checks) {
    Allowances allowed;
    for (const ConfigEntry* entry : config.matching(ConfigEntry::Kind::Arithmetic, subject.test_name)) {
        if (entry->applies_to(engine.info, engine.target.platform)) {
            allowed.merge(numerics::allowances_that_touch(subject.graph, entry->allowances));
        }
    }
    if (const native::Kernel* kernel = kernel_of(subject.graph)) {
        allowed.merge(numerics::allowances_that_touch(subject.graph, kernel->allowances));
    }
    std::ranges::transform(allowed, std::back_inserter(checks.liberties), notes::allowance);
    if (!exact_on_integers &&
        !numerics::allowances_that_touch(subject.graph, {Allowance::Winograd}).empty()) {
        allowed.insert({Allowance::Winograd, Allowance::Fft});
        checks.notes.emplace_back(notes::reported_transforms);
    }
    const numerics::MatrixUnits* units = numerics::matrix_units_of(engine.info.arch());
    const auto uses_units = [&](const Node& node) {
        return numerics::sum_rules_of(subject.graph, node, {units, allowed}) !=
               numerics::sum_rules_of(subject.graph, node, {nullptr, allowed});
    };
    if (units == nullptr ||
        !(subject.graph.is_only_native() || std::ranges::any_of(subject.graph.nodes, uses_units))) {
        return {nullptr, allowed};
    }
    checks.notes.push_back(notes::matrix_units(engine.info.arch()));
    return {units, allowed};
}

bool is_expected(const Verification& result, const Case& subject, const Engine& engine,
                 const EngineConfig& config) {
    return std::ranges::any_of(config.matching(ConfigEntry::Kind::ExpectedFailure, subject.test_name),
                               [&](const ConfigEntry* entry) {
                                   return !entry->has_expired() &&
                                          entry->applies_to(engine.info, engine.target.platform) &&
                                          entry->covers(*result.outcome, result.checks.failed_pass);
                               });
}

std::string advice_on_weak_check(std::string_view weakness) {
    if (weakness.find("zeros would pass") != std::string_view::npos ||
        weakness.find("hardly depends") != std::string_view::npos) {
        return "\nTo make it count, give arguments on which that result varies, or leave it out of both "
               "functions.";
    }
    if (weakness.find("could be anything") != std::string_view::npos) {
        return "\nTo make it count, give examples on which the reference is finite and has few ties, and "
               "name them in `keep`.";
    }
    return "\nTo make it count, have the reference compute in float, or check fewer steps at once.";
}

}  // namespace

std::vector<std::size_t> Verifier::choose_input_sets(const Passes& waived, bool has_tolerance,
                                                     Checks& checks) const {
    const native::Kernel* kernel = kernel_of(case_.graph);
    const Passes& own = kernel != nullptr && kernel->passes ? *kernel->passes : case_.metadata.passes;
    const auto why_not = [&](Pass pass) -> std::optional<std::string_view> {
        if (kernel != nullptr && kernel->passes && !own.contains(pass) && default_passes().contains(pass)) {
            return notes::left_out_by_check;
        }
        if (!options_.passes.contains(pass) && !own.contains(pass)) {
            return notes::left_out_by_flag;
        }
        if (waived.contains(pass)) {
            return notes::opted_out;
        }
        return has_tolerance ? std::optional(notes::tolerance_instead) : std::nullopt;
    };
    std::vector<std::size_t> chosen{0};  // Nothing waives the ordinary pass.
    Passes told;
    for (std::size_t i = 1; i < oracle_->input_sets().size(); ++i) {
        const Pass pass = oracle_->input_sets()[i].pass;
        const std::optional<std::string_view> cause = why_not(pass);
        if (!cause) {
            chosen.push_back(i);
        } else if ((default_passes().contains(pass) || cause != notes::left_out_by_flag) &&
                   told.insert(pass).second) {
            (pass == Pass::Exact ? checks.notes : checks.liberties).push_back(notes::without(pass, *cause));
        }
    }
    return chosen;
}

Verification Verifier::verify(const Engine& engine, const EngineConfig& config, bool exact_on_integers,
                              bool has_successor) {
    try {
        if (!oracle_ && !obstacle_) {
            oracle_.emplace(case_, graph_text_, options_, compares_);
            tensors_.emplace(case_.graph);
        }
    } catch (const Unverifiable& obstacle) {
        obstacle_ = obstacle;
    }
    if (obstacle_) {
        return {obstacle_->outcome, obstacle_->what()};
    }
    Checks checks{.liberties = oracle_->liberties};
    numerics::Settings settings{options_.sdpa};
    if (compares_) {
        settings.engine = arithmetic_of(case_, engine, config, exact_on_integers, checks);
    }
    Verification result = run(engine, config, settings, std::move(checks), has_successor, false);
    ProgramOracle* program =
        fixed_tolerances(case_, config, options_.tolerances).empty() ? oracle_->program() : nullptr;
    const bool is_kernel = kernel_of(case_.graph) != nullptr;
    if (program != nullptr && program->program.has_used_foreign_reference()) {
        result.checks.notes.emplace_back(
            (native::is_torch(program->program.form()) ? notes::by_pytorch : notes::by_onnx_reference)
                .phrase);
    }
    if (program != nullptr && !is_kernel) {
        look_inside(*program, engine, settings, result);
    } else if (is_kernel && result.outcome == Outcome::WeakComparison) {
        result.reason += advice_on_weak_check(result.reason);
    } else if (result.mismatch && compares_ && options_.names_causes && !result.execution.has_fault() &&
               !is_expected(result, case_, engine, config)) {
        result.reason = trim(result.reason + '\n' + likely_cause(result, engine, config, settings));
    }
    return result;
}

void Verifier::look_inside(ProgramOracle& oracle, const Engine& engine, const numerics::Settings& settings,
                           Verification& result) {
    // Past this, an error of 1% in one node often does not show in the outputs.
    constexpr double widest_telling_spread = 1e-4;
    const bool is_weak = result.outcome == Outcome::WeakComparison;
    const bool is_wrong =
        result.outcome == Outcome::Mismatch && result.mismatch && !result.execution.has_fault();
    if (result.outcome && !is_weak && !is_wrong) {
        return;
    }
    Checks& checks = result.checks;

    if (!result.outcome) {
        checks.notes.push_back(notes::sampled_bound(programs::allowed_deviations * oracle.spread()));
    }
    if (oracle.program.form().graph.nodes.size() == 1) {
        return;
    }
    InnerValues inside(case_, engine, oracle.program, tensors_->views(), settings);
    try {
        if (is_wrong) {
            result.reason += options_.names_causes ? '\n' + inside.find_the_fault() : "";
            return;
        }
        if (!is_weak && oracle.spread() <= widest_telling_spread) {
            return;
        }
        const InnerValues::Finding finding = inside.judge_each_node();
        if (finding.wrong_node) {
            result.outcome = Outcome::Mismatch;
            result.reason = "the outputs are within their bounds, but not every node is\n" +
                            inside.describe_fault(finding);
            checks.passes.clear();
            checks.failed_pass = Pass::Ordinary;
            checks.oracle = oracle_->name();
        } else if (2 * finding.weak_values < finding.values) {
            result.outcome.reset();
            result.reason.clear();
            checks.passes = {Pass::Ordinary};
            checks.oracle = oracle_->name();
            checks.notes.emplace_back((is_weak ? notes::only_node_by_node : notes::also_node_by_node).phrase);
            if (finding.has_whole_formula) {
                checks.liberties.emplace_back(notes::whole_formula.phrase);
            }
        } else {
            checks.liberties.push_back(notes::not_node_by_node(
                finding.values > 0 ? "most of their bounds are too wide" : finding.obstacle));
        }
    } catch (const Interrupted&) {
        throw;
    } catch (const Error& error) {
        checks.liberties.push_back(notes::not_node_by_node(error.what()));
    }
}

std::string Verifier::likely_cause(const Verification& failure, const Engine& engine,
                                   const EngineConfig& config, const numerics::Settings& settings) {
    if (why_no_cpu_reference(case_) && (oracle_->program() == nullptr || kernel_of(case_.graph) == nullptr)) {
        return "";
    }
    Checks unused;
    const bool has_exact_pass =
        std::ranges::any_of(choose_input_sets(waived_passes(case_, engine, config), false, unused),
                            [&](std::size_t set) { return oracle_->input_sets()[set].pass == Pass::Exact; });
    const WrongRun wrong{case_,
                         tensors_->views(),
                         settings,
                         *failure.checks.failed_pass,
                         *failure.mismatch,
                         has_exact_pass && oracle_->program() == nullptr,
                         oracle_->program()};
    if (std::string strides = ignored_strides(wrong); !strides.empty()) {
        return strides;
    }
    if (failure.outcome != Outcome::Mismatch ||
        !fixed_tolerances(case_, config, options_.tolerances).empty()) {
        return "";
    }
    // One wide bound explains many a bug. So the engine must also pass all else under it.
    for (const Cause& cause : causes_that_fit(wrong)) {
        const Verification trial = run(engine, config, cause.settings, {}, false, true);
        if (!trial.outcome || is_expected(trial, case_, engine, config)) {
            return describe(cause, case_, engine.info.name, config);
        }
        if (trial.execution.has_fault()) {
            break;
        }
    }
    return "";
}

Verification Verifier::run(const Engine& engine, const EngineConfig& config,
                           const numerics::Settings& settings, Checks checks, bool has_successor,
                           bool is_trial) {
    oracle_->judge_by(settings);
    const numerics::Tolerances tolerances =
        compares_ ? fixed_tolerances(case_, config, options_.tolerances) : numerics::Tolerances();
    if (!tolerances.empty()) {
        checks.liberties.emplace_back(source_of_tolerance(case_, config).phrase);
    }
    std::vector<std::size_t> sets =
        choose_input_sets(waived_passes(case_, engine, config), !tolerances.empty(), checks);
    // A pass that is known to fail runs last, since a crash in it would hide the others.
    const auto known = failures_of_passes(case_, engine, config);
    std::ranges::sort(sets, {}, [&](std::size_t set) {
        const Pass pass = oracle_->input_sets()[set].pass;
        return std::pair(std::ranges::any_of(
                             known, [&](const ConfigEntry* entry) { return entry->passes.contains(pass); }),
                         set);
    });
    const auto is_excused = [&](Outcome outcome, Pass pass) {
        return std::ranges::any_of(known,
                                   [&](const ConfigEntry* entry) { return entry->covers(outcome, pass); });
    };
    try {
        Verification result = run_on_one_plan({case_, graph_text_, options_, engine, *oracle_, *tensors_,
                                               tolerances, sets, is_excused, has_successor, is_trial},
                                              checks);
        result.checks.notes.insert(result.checks.notes.begin(), oracle_->notes.begin(), oracle_->notes.end());
        return result;
    } catch (const Unverifiable& obstacle) {
        return {obstacle.outcome, obstacle.what()};
    }
}

}  // namespace claimgate
