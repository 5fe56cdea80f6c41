#include "cli/tree_run.hpp"

#include <algorithm>
#include <ranges>

#include "catalog/tree_hash.hpp"
#include "cli/command.hpp"
#include "cli/outputs.hpp"
#include "cli/repeat_command.hpp"
#include "gate/configuration.hpp"
#include "gate/gate.hpp"
#include "os/system.hpp"
#include "report/terminal.hpp"
#include "results/claim_writer.hpp"

namespace claimgate::cli {
namespace {

void write_claims(const ClaimWriter& writer, Summary& summary, Terminal& terminal) {
    if (std::ranges::count(summary.guards, Outcome::EmptyQuery, &GuardFailure::outcome) > 0) {
        terminal.remark("No claims were written, since no query was answered.");
        return;
    }
    const ClaimWriter::Report report = writer.write();
    summary.added_claims = report.added > 0;
    for (const std::string& cell : report.removed) {
        terminal.remark("removed: " + cell);
    }
    if (!report.errors.empty()) {
        summary.guards.push_back({Outcome::WriteFailed, join(report.errors, "\n")});
    }
    terminal.remark(report.files == 0
                        ? "No sidecar was changed."
                        : sformat("Wrote {}: {} added, {} removed.", counted(report.files, "sidecar"),
                                  counted(report.added, "claim"), with_commas(report.removed.size())));
}

// A variable that a job inherits shows in no command line.
std::vector<std::string> narrowing_variables(const GateOptions& gate) {
    const Selection& selection = gate.selection;
    std::vector<std::string> settings;
    const auto add_if_in_force = [&](const char* variable, std::string_view value) {
        if (os::environment_variable(variable) == value) {
            settings.push_back(sformat("{}={}", variable, value));
        }
    };
    if (selection.filter.text() != "*") {
        add_if_in_force("GTEST_FILTER", selection.filter.text());
    }
    if (selection.shard.count > 1) {
        add_if_in_force("GTEST_TOTAL_SHARDS", std::to_string(selection.shard.count));
        add_if_in_force("GTEST_SHARD_INDEX", std::to_string(selection.shard.number - 1));
    }
    if (gate.verification.mode != VerificationMode::Auto) {
        add_if_in_force("HIPDNN_TEST_VERIFICATION_MODE", verification_modes[gate.verification.mode]);
    }
    return settings;
}

}  // namespace

void TreeRunRequest::settle(const fs::path& tree) {
    flags.settle(tree);
    const FleetOptions& fleet = flags.fleet;
    GateOptions& gate = flags.gate;
    if (const Platform here = *platforms.find(os::platform());
        guards.writes_claims && !can_have_claims(here)) {
        throw Error("--write-support-claims: " + why_no_claims(here));
    }
    if (guards.writes_claims && fleet.articles.empty() && !fleet.engine && fleet.only_engines.empty()) {
        throw Error("--write-support-claims needs --plugin or --engine, to say whose claims to write");
    }
    if (gate.allow_removals && !guards.writes_claims) {
        throw Error("--allow-removals needs --write-support-claims");
    }
    gate.hash_graphs = outputs.results || outputs.observations;
    // Writing must never need a pull of golden data.
    if (guards.writes_claims && gate.verification.mode == VerificationMode::Golden) {
        gate.verification.mode = VerificationMode::Auto;
    }
}

int TreeRunRequest::run(const fs::path& tree) {
    GateOptions& gate = flags.gate;
    clear_outputs(outputs);
    const Discovery bundles = discover(tree);
    os::catch_interrupts();
    const Fleet fleet(flags.fleet);
    gate.configs = load_configs(fleet, tree);

    RunInfo info = describe_run(tree, fleet, gate);
    info.tree_hash = outputs.results ? tree_hash(bundles) : "";
    info.strict = guards.strict;
    info.narrowing_variables = narrowing_variables(gate);
    const FailureText text = failure_text_for(tree, flags.fleet, info.verification_flags);
    const auto sinks = open_outputs(outputs, info, text);
    Terminal terminal(info, text,
                      {.colour = outputs.colour,
                       .progress_bar = !outputs.observations,
                       .is_writing = guards.writes_claims});
    ClaimWriter writer(tree, flags.fleet.engine);

    Summary summary;
    const auto on_record = [&](const Record& record) {
        summary.tally.add(record);
        terminal.add(record);
        for (const auto& sink : sinks) {
            sink->add(record);
        }
        if (guards.writes_claims) {
            writer.add(record);
        }
    };
    summary.survey = run_gate(bundles, fleet, gate,
                              {on_record, [&](double done) { terminal.progress(done, summary.tally); }});
    summary.guards = check_guards(info, summary.tally, summary.survey, guards);
    if (guards.writes_claims) {
        write_claims(writer, summary, terminal);
    }
    if (!advice_on_failures.empty() &&
        std::ranges::any_of(std::views::keys(summary.tally.failing), is_fault_of_engine)) {
        terminal.remark(advice_on_failures);
    }
    for (const auto& sink : sinks) {
        sink->finish(summary);
    }
    terminal.finish(summary);
    return summary.passed() ? exit_passed : exit_failed;
}

}  // namespace claimgate::cli
