#include "evidence/engines/tree_run.hpp"

#include <algorithm>

#include "catalog/discovery.hpp"
#include "evidence/archive.hpp"
#include "evidence/collection.hpp"
#include "gate/configuration.hpp"
#include "os/system.hpp"
#include "report/observations.hpp"
#include "results/guards.hpp"
#include "results/results_file.hpp"
#include "verify/gpu_reference.hpp"

namespace claimgate::evidence {
namespace {

std::string failure_line(Record record, const Redactor& redact) {
    for (std::string* text :
         {&record.key, &record.case_id, &record.test_name, &record.ops, &record.sidecar, &record.engine,
          &record.target.arch, &record.implementation, &record.reason, &record.output}) {
        *text = redact(*text);
    }
    return ResultsFile::result_line(record);
}

RunInfo with_versions_redacted(RunInfo run, const Redactor& redact) {
    for (PluginInfo& plugin : run.plugins) {
        for (EngineInfo& engine : plugin.engines) {
            engine.version = redact(engine.version);
        }
        plugin.rocm_version = redact(plugin.rocm_version);
    }
    return run;
}

}  // namespace

GateOptions gate_options(const Fleet& fleet) {
    GateOptions gate;
    gate.verification.device_index = fleet.options().device_index;
    gate.verification.timeout_seconds = fleet.options().timeout_seconds;
    gate.verification.python = fleet.options().python;
    return gate;
}

Record without_cut_text(Record record) {
    if (record.output.starts_with("...")) {
        record.output.replace(0, record.output.find('\n'), "...");
    }
    if (std::string& reason = record.reason; reason.size() >= protocol::max_text) {
        const char separator = reason.find('\n') != std::string::npos ? '\n' : ' ';
        reason.erase(reason.rfind(separator) + 1).append("...");
    }
    return record;
}

TreeRunner::TreeRunner(const Options& options)
    : options_(options),
      tree_(discover(*options.tree)),
      revision_(revision_of(*options.tree)),
      room_for_observations_(max_jsonl_size),
      room_for_failures_(max_jsonl_size / 4) {}

TreeRun TreeRunner::run(const Fleet& fleet, const Redactor& redact, std::string& log) {
    GateOptions gate = gate_options(fleet);
    gate.selection = options_.selection;
    gate.jobs = std::max(os::usable_cores() / fleet.options().threads, 1);
    gate.hash_graphs = true;
    gate.verification.tolerances = options_.verification.tolerances;
    gate.verification.sdpa = options_.verification.sdpa;
    const RunInfo info = describe_run(*options_.tree, fleet, gate);
    const Observer observer(with_versions_redacted(info, redact),
                            {.commit = revision_, .run_id = std::string(observation_run_id)});

    TreeRun result;
    Tally tally;
    std::uint64_t left_out = 0;
    std::uint64_t judged_on_gpu = 0;
    const auto keep = [&](std::string& lines, std::uint64_t& room, const std::string& line) {
        if (line.size() > room) {
            ++left_out;
            return;
        }
        room -= line.size();
        lines += line;
    };
    const auto on_record = [&](Record record) {
        if (!record.engine.empty() && record.engine != fleet.options().engine) {
            return;
        }
        // As in a run that writes claims, which is what the archive is for.
        record.fails = record.fails || record.outcome == Outcome::SupportUnknown;
        tally.add(record);
        judged_on_gpu += record.checks.oracle == "gpu" ? 1 : 0;
        result.held += record.held == Held::Yes ? 1 : 0;
        if (record.fails) {
            keep(result.failures, room_for_failures_, failure_line(without_cut_text(record), redact));
        }
        // Redacted, these would make a claim about some other case, engine or arch.
        if (redact.would_change(sformat("{}\n{}\n{}", record.key, record.engine, record.target.arch))) {
            result.withheld += record.engine.empty() ? 0 : 1;
        } else if (!record.engine.empty()) {
            keep(result.observations, room_for_observations_, observer.line(record, current_timestamp()));
        }
    };

    std::vector<std::string> problems;
    try {
        gate.configs = load_configs(fleet, options_.tree);
        const Survey survey = run_gate(tree_, fleet, gate, {on_record});
        for (const GuardFailure& guard : check_guards(info, tally, survey, {})) {
            problems.push_back(guard.reason);
        }
    } catch (const Interrupted&) {
        throw;
    } catch (const std::exception& failure) {
        problems.emplace_back(failure.what());
    }
    if (left_out > 0) {
        problems.push_back(counted(left_out, "line") +
                           " did not fit in the archive; narrow the run with --tier");
    }
    log += sformat("=== the tree ===\n{} judged by the GPU reference: {}\n", counted(judged_on_gpu, "result"),
                   judged_on_gpu > 0 ? describe_gpu_reference(gate.verification) : "it was not used");
    for (const auto& [phrase, count] : tally.notes) {
        log += sformat("{}: {}\n", counted(count, "result"), phrase);
    }
    result.cases = tally.cases;
    result.failed = tally.failures;
    result.failed_as_expected = tally.total(&EngineTally::expected_to_fail);
    result.problem = redact(join(problems, "; "));
    return result;
}

}  // namespace claimgate::evidence
