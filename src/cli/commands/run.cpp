#include <algorithm>

#include "catalog/discovery.hpp"
#include "catalog/tree_hash.hpp"
#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/gate_flags.hpp"
#include "cli/listing.hpp"
#include "cli/outputs.hpp"
#include "cli/repeat_command.hpp"
#include "cli/upstream_flags.hpp"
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

class RunCommand : public Command {
public:
    void declare(Flags& flags) override {
        flags.heading("Cases");
        tree_.declare(flags);
        declare_selection(flags, gate_.selection);
        shard_.declare(flags);
        flags.toggle("--gtest_list_tests", list_only_, "").hidden();

        flags_.declare_engines(flags);
        flags_.declare_checks(flags);
        flags.toggle("--enforce-support-claims", gate_.enforce,
                     "On by default; =false only reports broken claims");
        flags.toggle("--skip-graph-validation", query_only_, "").hidden();
        flags.call_each("--allow", "no-oracle",
                        "Count a case with nothing to compare with as held once it builds",
                        [&](const std::string& word) { allow(word); });
        declare_guards(flags, guards_);

        flags.heading("Writing claims");
        flags.toggle("--write-support-claims", write_,
                     "Claim each case that held, for this arch and platform");
        flags.toggle("--allow-removals", gate_.allow_removals, "Also remove the claims that are declined");

        flags.heading("Output");
        outputs_.declare(flags);
        declare_upstream_flags(flags);
    }

    int run() override {
        const fs::path tree = tree_.get();
        settle_options();
        if (list_only_) {
            return list_cases(tree, gate_.selection, ListStyle::GoogleTest);
        }
        clear_outputs(outputs_);
        const Discovery bundles = discover(tree);
        os::catch_interrupts();
        const Fleet fleet(fleet_);
        gate_.configs = load_configs(fleet, tree);

        RunInfo info = describe_run(tree, fleet, gate_);
        info.tree_hash = outputs_.results ? tree_hash(bundles) : "";
        info.strict = guards_.strict;
        info.narrowing_variables = narrowing_variables(gate_);
        const FailureText text = failure_text_for(tree, fleet_, info.verification_flags);
        const auto sinks = open_outputs(outputs_, info, text);
        Terminal terminal(
            info, text,
            {.colour = outputs_.colour, .progress_bar = !outputs_.observations, .is_writing = write_});
        ClaimWriter writer(tree, fleet_.engine);

        Summary summary;
        const auto on_record = [&](const Record& record) {
            summary.tally.add(record);
            terminal.add(record);
            for (const auto& sink : sinks) {
                sink->add(record);
            }
            if (write_) {
                writer.add(record);
            }
        };
        summary.survey = run_gate(bundles, fleet, gate_,
                                  {on_record, [&](double done) { terminal.progress(done, summary.tally); }});
        summary.guards = check_guards(info, summary.tally, summary.survey, guards_);
        if (write_) {
            write_claims(writer, summary, terminal);
        }
        for (const auto& sink : sinks) {
            sink->finish(summary);
        }
        terminal.finish(summary);
        return summary.passed() ? exit_passed : exit_failed;
    }

private:
    void allow(const std::string& outcome) {
        if (outcome != info(Outcome::NoOracle).id) {
            throw Error(sformat("\"{}\" cannot be allowed; only no-oracle can", outcome));
        }
        gate_.allow_no_oracle = true;
    }

    void settle_options() {
        if (const Platform here = *platforms.find(os::platform()); write_ && !can_have_claims(here)) {
            throw Error("--write-support-claims: " + why_no_claims(here));
        }
        if (write_ && fleet_.articles.empty() && !fleet_.engine && fleet_.only_engines.empty()) {
            throw Error("--write-support-claims needs --plugin or --engine, to say whose claims to write");
        }
        if (gate_.allow_removals && !write_) {
            throw Error("--allow-removals needs --write-support-claims");
        }
        flags_.settle();
        guards_.writes_claims = write_;
        gate_.selection.shard = shard_.get();
        gate_.hash_graphs = outputs_.results || outputs_.observations;
        if (query_only_) {
            gate_.max_level = Level::Applicability;
        }
        // Writing must never need a pull of golden data.
        if (write_ && gate_.verification.mode == VerificationMode::Golden) {
            gate_.verification.mode = VerificationMode::Auto;
        }
    }

    TreeArgument tree_;
    ShardArgument shard_;
    GateFlags flags_;
    FleetOptions& fleet_ = flags_.fleet;
    GateOptions& gate_ = flags_.gate;
    GuardOptions guards_;
    OutputFlags outputs_;
    bool list_only_ = false;
    bool query_only_ = false;
    bool write_ = false;
};

const Registration run_command({"run", "Ask the engines about each case, and enforce or write the claims",
                                make<RunCommand>, "graphs --plugin onednn --strict"});

}  // namespace
}  // namespace claimgate::cli
