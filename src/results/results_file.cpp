#include "results/results_file.hpp"

#include "base/json_writer.hpp"
#include "base/version.hpp"

namespace claimgate {
namespace {

void field_if_any(json::Writer& out, std::string_view name, const auto& content) {
    if (!content.empty()) {
        out.field(name, content);
    }
}

void write_plugin(json::Writer& out, const PluginInfo& plugin) {
    out.begin_object().field("name", plugin.name).field("version", plugin.version).field("file", plugin.file);
    out.field("library_file", plugin.library_file).field("library_version", plugin.library_version);
    field_if_any(out, "rocm_version", plugin.rocm_version);
    field_if_any(out, "settings", plugin.settings);
    field_if_any(out, "options", plugin.options);
    out.key("engines").begin_array();
    for (const EngineInfo& engine : plugin.engines) {
        out.begin_object().field("name", engine.name).field("arch", engine.arch());
        out.field("raw_arch", engine.raw_arch).field("version", engine.version);
        if (engine.is_described) {
            out.field("device", "described");
        }
        out.end_object();
    }
    out.end_array().end_object();
}

void write_fleet(json::Writer& out, const FleetOptions& fleet) {
    out.field("test_articles", fleet.articles).field("test_engine", fleet.engine);
    field_if_any(out, "only_engines", fleet.only_engines);
    field_if_any(out, "engine_options", fleet.engine_options);
    field_if_any(out, "targets", fleet.targets);
    field_if_any(out, "arch_family", fleet.arch_family.value_or(""));
    out.field("test_config", fleet.config ? std::optional(fleet.config->string()) : std::nullopt);
    out.key("limits").begin_object().field("timeout_seconds", fleet.timeout_seconds).end_object();
    out.field("engine_threads", fleet.threads).key("engine_libraries").begin_array();
    for (const fs::path& library : fleet.libraries) {
        out.value(library.string());
    }
    out.end_array();
}

std::string header_line(const RunInfo& run) {
    const Selection& selection = run.selection;
    json::Writer out;
    out.begin_object().field("type", "header").field("schema", results_schema).field("claimgate", version());
    out.field("tree", run.tree).field("tree_hash", run.tree_hash).field("filter", selection.filter.text());
    out.field("tier", selection.tier ? std::optional(tiers[*selection.tier]) : std::nullopt);
    out.field("shard", selection.shard.number).field("shards", selection.shard.count);
    field_if_any(out, "model", selection.model);
    write_fleet(out, run.fleet);
    out.field("mode", modes[run.mode]).field("max_level", levels[run.max_level]);
    out.field("verification_flags", run.verification_flags).field("enforce", run.enforce);
    out.field("passes", pass_names.of_all(run.passes));
    out.field("allowances", run.allowances).field("strict", run.strict).key("configs").begin_object();
    for (const auto& [engine, config] : run.configs) {
        out.key(engine).begin_object().field("file", config.file).field("digest", config.digest).end_object();
    }
    out.end_object().field("platform", platforms[run.platform]).key("plugins").begin_array();
    for (const PluginInfo& plugin : run.plugins) {
        write_plugin(out, plugin);
    }
    out.end_array().key("absent_plugins").begin_array();
    for (const AbsentPlugin& plugin : run.absent_plugins) {
        out.begin_object().field("file", plugin.file).field("reason", plugin.reason).end_object();
    }
    return out.end_array().end_object().line();
}

}  // namespace

ResultsFile::ResultsFile(const fs::path& file, const RunInfo& run) : file_(file) {
    file_.write(header_line(run));
    file_.flush();
}

std::string ResultsFile::result_line(const Record& record) {
    json::Writer out;
    out.begin_object().field("type", "result").field("key", record.key);
    field_if_any(out, "case_id", record.case_id);
    out.field("position", record.position)
        .field("test_name", record.test_name)
        .field("sidecar", record.sidecar);
    out.field("outcome", info(record.outcome).id).field("fails", record.fails);
    if (record.failed_as) {
        out.field("failed_as", info(*record.failed_as).id);
    }
    if (record.crashed_or_hung) {
        out.field("crashed_or_hung", true);
    }
    if (!record.engine.empty()) {
        out.field("engine", record.engine).field("arch", record.target.arch);
        out.field("platform", platforms[record.target.platform]).field("claimed", record.claimed);
        out.field("verdict", supports[record.support]).field("held", held_words[record.held]);
        out.field("level", levels[record.level]).field("rung", levels[record.rung]);
        out.field("cleared", record.cleared ? std::optional(levels[*record.cleared]) : std::nullopt);
    }
    if (record.is_described) {
        out.field("device", "described");
    }
    field_if_any(out, "cpu", record.cpu_in_family);
    field_if_any(out, "graph_hash", record.graph_hash);
    field_if_any(out, "ops", record.ops);
    field_if_any(out, "imported_from", record.imported_from);
    field_if_any(out, "oracle", record.checks.oracle);
    field_if_any(out, "implementation", record.implementation);
    field_if_any(out, "reason", record.reason);
    field_if_any(out, "output", record.output);
    field_if_any(out, "notes", record.checks.notes);
    field_if_any(out, "liberties", record.checks.liberties);
    const Checks& checks = record.checks;
    field_if_any(out, "passes", pass_names.of_all(checks.passes));
    if (checks.failed_pass) {
        out.field("failed_pass", pass_names[*checks.failed_pass]);
    }
    if (checks.unjudged_elements > 0) {
        out.field("unjudged_elements", checks.unjudged_elements);
    }
    if (checks.unjudged_elements > 0 || checks.compared_elements < checks.elements) {
        out.field("elements", checks.elements).field("compared_elements", checks.compared_elements);
    }
    return out.end_object().line();
}

void ResultsFile::finish(const Summary& summary) {
    json::Writer out;
    out.begin_object().field("type", "end").field("passed", summary.passed());
    out.field("records", summary.tally.records).field("cases", summary.tally.cases);
    out.field("selected_cases", summary.survey.selected_cases).key("guards").begin_array();
    for (const GuardFailure& guard : summary.guards) {
        out.begin_object()
            .field("outcome", info(guard.outcome).id)
            .field("reason", guard.reason)
            .end_object();
    }
    out.end_array().key("claimed_targets").begin_array();
    for (const auto& [engine, counts] : summary.survey.claims) {
        for (const auto& [target, count] : counts) {
            out.begin_object().field("engine", engine).field("arch", target.arch);
            out.field("platform", platforms[target.platform]).field("claims", count).end_object();
        }
    }
    file_.write(out.end_array().field("warnings", summary.survey.warnings).end_object().line());
    file_.flush();
}

}  // namespace claimgate
