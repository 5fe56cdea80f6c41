#include "results/results_reader.hpp"

#include <fstream>

#include "base/json.hpp"
#include "results/results_file.hpp"

namespace claimgate {
namespace {

std::string text(const json::Value& object, std::string_view key) {
    return std::string(object[key].string());
}

std::optional<std::string> optional_text(const json::Value& object, std::string_view key) {
    const json::Value* value = object.given(key);
    return value != nullptr ? std::optional<std::string>(value->string()) : std::nullopt;
}

std::vector<std::string> texts(const json::Value* array) {
    std::vector<std::string> all;
    for (const json::Value& item : array != nullptr ? array->items() : std::span<const json::Value>{}) {
        all.emplace_back(item.string());
    }
    return all;
}

Outcome outcome_of(const json::Value& id) {
    const std::optional<Outcome> outcome = find_outcome(id.string());
    if (!outcome) {
        id.fail(sformat("the outcome \"{}\" is not known to this version", id.string()));
    }
    return *outcome;
}

Target target_of(const json::Value& object) {
    return {text(object, "arch"), object["platform"].word(platforms)};
}

PluginInfo read_plugin(const json::Value& source) {
    PluginInfo plugin{.file = text(source, "file"),
                      .name = text(source, "name"),
                      .version = text(source, "version"),
                      .library_file = text(source, "library_file"),
                      .library_version = text(source, "library_version"),
                      .rocm_version = source.text("rocm_version"),
                      .settings = source.text("settings"),
                      .options = texts(source.given("options"))};
    for (const json::Value& engine : source["engines"].items()) {
        plugin.engines.push_back(
            {.name = text(engine, "name"),
             .raw_arch = text(engine, "raw_arch"),
             .version = optional_text(engine, "version").value_or(plugin.library_version),
             .is_described = engine.text("device") == "described"});
    }
    return plugin;
}

// A file from version 0.1.0 may have only the path that was given.
std::map<std::string, ConfigInUse> read_configs(const json::Value& header, const RunInfo& run) {
    std::map<std::string, ConfigInUse> configs;
    if (const json::Value* listed = header.given("configs")) {
        for (const auto& [engine, config] : listed->members()) {
            configs[std::string(engine)] = {text(config, "file"), text(config, "digest")};
        }
    } else if (run.fleet.config) {
        for (const auto& [engine, arch] : run.archs()) {
            configs[engine] = {run.fleet.config->string(), "not recorded"};
        }
    }
    return configs;
}

RunInfo read_header(const json::Value& header) {
    if (!header.is_object() || optional_text(header, "schema") != results_schema) {
        header.fail(
            sformat("this is not a results file: it must start with a header of schema {}", results_schema));
    }
    const std::vector<std::string> libraries = texts(&header["engine_libraries"]);
    RunInfo run{.tree = text(header, "tree"),
                .tree_hash = text(header, "tree_hash"),
                .selection = Selection{.filter = NameFilter(text(header, "filter")),
                                       .shard = {header["shard"].integer(), header["shards"].integer()},
                                       .model = header.text("model")},
                .mode = header["mode"].word(modes),
                .fleet = FleetOptions{.articles = texts(&header["test_articles"]),
                                      .engine = optional_text(header, "test_engine"),
                                      .only_engines = texts(header.given("only_engines")),
                                      .libraries = {libraries.begin(), libraries.end()},
                                      .config = optional_text(header, "test_config"),
                                      .threads = static_cast<int>(header["engine_threads"].integer()),
                                      .engine_options = texts(header.given("engine_options")),
                                      .arch_family = optional_text(header, "arch_family"),
                                      .targets = texts(header.given("targets"))},
                .max_level = header["max_level"].word(levels),
                .verification_flags = texts(&header["verification_flags"]),
                .allowances = texts(header.given("allowances")),
                .enforce = header["enforce"].boolean(),
                .strict = header.flag("strict"),
                .platform = header["platform"].word(platforms)};
    if (const Shard& shard = run.selection.shard; shard.number < 1 || shard.number > shard.count) {
        header["shard"].fail(sformat("there is no shard {}", shard.describe()));
    }
    if (const json::Value* tier = header.given("tier")) {
        run.selection.tier = tier->word(tiers);
    }
    for (const json::Value& plugin : header["plugins"].items()) {
        run.plugins.push_back(read_plugin(plugin));
    }
    for (const json::Value& plugin : header["absent_plugins"].items()) {
        run.absent_plugins.push_back({text(plugin, "file"), text(plugin, "reason")});
    }
    if (const json::Value* limits = header.given("limits")) {
        run.fleet.timeout_seconds = (*limits)["timeout_seconds"].number();
    }
    // A file from version 0.1.0 may have only these two.
    run.passes = header.given("passes") != nullptr ? passes_in(header.given("passes"))
                                                   : Passes{Pass::Ordinary, Pass::Exact};
    run.configs = read_configs(header, run);
    return run;
}

Checks read_checks(const json::Value& source) {
    Checks checks{.oracle = source.text("oracle"),
                  .passes = passes_in(source.given("passes")),
                  .notes = texts(source.given("notes")),
                  .liberties = texts(source.given("liberties"))};
    // Files from before 0.2 have this note, and the earliest have no "passes".
    if (std::erase(checks.notes, "also verified by the exact pass") > 0) {
        checks.passes.insert(Pass::Exact);
    }
    if (const json::Value* pass = source.given("failed_pass")) {
        checks.failed_pass = pass->word(pass_names);
    }
    if (const json::Value* unjudged = source.given("unjudged_elements")) {
        checks.unjudged_elements = unjudged->integer();
    }
    if (const json::Value* elements = source.given("elements")) {
        checks.elements = elements->integer();
        checks.compared_elements = source["compared_elements"].integer();
    }
    return checks;
}

Record read_record(const json::Value& source) {
    Record record{.key = text(source, "key"),
                  .case_id = source.text("case_id"),
                  .position = source["position"].integer(),
                  .test_name = text(source, "test_name"),
                  .graph_hash = source.text("graph_hash"),
                  .ops = source.text("ops"),
                  .imported_from = source.text("imported_from"),
                  .sidecar = text(source, "sidecar"),
                  .engine = source.text("engine"),
                  .outcome = outcome_of(source["outcome"]),
                  .crashed_or_hung = source.flag("crashed_or_hung"),
                  .fails = source["fails"].boolean(),
                  .checks = read_checks(source),
                  .implementation = source.text("implementation"),
                  .reason = source.text("reason"),
                  .output = source.text("output")};
    if (!record.case_id.empty() && !record.key.ends_with('#' + record.case_id)) {
        source["case_id"].fail("the key does not end with this id");
    }
    if (const json::Value* failure = source.given("failed_as")) {
        record.failed_as = outcome_of(*failure);
    }
    if (!record.engine.empty()) {
        record.target = target_of(source);
        record.is_described = source.text("device") == "described";
        record.cpu_in_family = source.text("cpu");
        record.claimed = source["claimed"].boolean();
        record.support = source["verdict"].word(supports);
        record.held = source["held"].word(held_words);
        record.level = source["level"].word(levels);
        record.rung = source["rung"].word(levels);
        if (const json::Value* cleared = source.given("cleared")) {
            record.cleared = cleared->word(levels);
        }
    }
    return record;
}

bool is_whole_json(const std::string& line) {
    try {
        return json::Document(line, "").root().is_object();
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

std::optional<std::string> ResultsReader::next_line() {
    constexpr std::size_t chunk_size = 1 << 16;
    std::size_t end = buffer_.find('\n', buffer_used_);
    while (end == std::string::npos) {
        buffer_.erase(0, std::exchange(buffer_used_, 0));
        const std::size_t kept = buffer_.size();
        if (kept > max_line_size) {
            throw Error({file_.string(), line_ + 1, 1},
                        sformat("the line is longer than {}", byte_size(max_line_size)));
        }
        buffer_.resize(kept + chunk_size);
        std::ifstream in(file_, std::ios::binary);
        if (!in.seekg(file_used_)) {
            throw Error({file_.string()},
                        fs::exists(file_) ? "cannot read; it must be a plain file" : "no such file");
        }
        const std::streamsize count = in.read(buffer_.data() + kept, chunk_size).gcount();
        buffer_.resize(kept + count);
        if (count == 0) {
            if (!is_whole_json(buffer_)) {  // Then this is where the writer was cut off.
                return std::nullopt;
            }
            buffer_ += '\n';
        }
        file_used_ += count;
        end = buffer_.find('\n', kept);
    }
    ++line_;
    const std::size_t start = std::exchange(buffer_used_, end + 1);
    return buffer_.substr(start, end - start);
}

std::optional<std::string> ResultsReader::next_filled_line() {
    std::optional<std::string> line = next_line();
    while (line && trim(*line).empty()) {
        line = next_line();
    }
    return line;
}

template <class Use>
auto ResultsReader::parse_next_line(Use use) {
    std::optional<std::string> line = next_filled_line();
    if (!line) {
        throw Error({file_.string()}, line_ == 0
                                          ? "the run never started: the file has no header"
                                          : sformat("cut short after {}", counted(records_, "result")));
    }
    try {
        return use(json::Document(std::move(*line), "").root());
    } catch (const Error& error) {
        throw Error({file_.string(), line_, std::max(error.place().column, 1)}, error.cause());
    }
}

ResultsReader::ResultsReader(fs::path file) : file_(std::move(file)) {
    run_ = parse_next_line(read_header);
}

std::optional<Record> ResultsReader::next() {
    return parse_next_line([&](const json::Value& line) -> std::optional<Record> {
        if (line["type"].string() == "end") {
            read_end(line);
            return std::nullopt;
        }
        ++records_;
        return read_record(line);
    });
}

void ResultsReader::read_end(const json::Value& end) {
    if (const json::Value& written = end["records"]; written.integer() != records_) {
        written.fail(sformat("the run gave {} results, but the file holds {}", written.integer(), records_));
    }
    survey_.selected_cases = static_cast<std::uint64_t>(end["selected_cases"].integer());
    survey_.warnings = texts(&end["warnings"]);
    for (const json::Value& claimed : end["claimed_targets"].items()) {
        const json::Value* count = claimed.given("claims");
        survey_.claims[text(claimed, "engine")][target_of(claimed)] = count != nullptr ? count->integer() : 0;
    }
    for (const json::Value& guard : end["guards"].items()) {
        guards_.push_back({outcome_of(guard["outcome"]), text(guard, "reason")});
    }
    // Files joined with cat would otherwise lose all but the first.
    if (next_filled_line()) {
        throw Error("there is more after the end marker; give each results file by itself");
    }
}

}  // namespace claimgate
