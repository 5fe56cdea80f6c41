#include <algorithm>

#include "base/json_writer.hpp"
#include "catalog/discovery.hpp"
#include "evidence/engines/engines.hpp"
#include "evidence/engines/fixture.hpp"
#include "evidence/engines/tree_run.hpp"
#include "gate/configuration.hpp"
#include "host/plugin_files.hpp"
#include "os/paths.hpp"

namespace claimgate::evidence {
namespace {

constexpr std::string_view example_plugin = "example";

// How one graph ended, with the numbers that the receiver judges again.
void write_graph(json::Writer& out, const Record& record, const std::optional<std::vector<double>>& values,
                 const std::optional<FixedTolerance>& tolerance = {}) {
    out.begin_object().field("name", record.key).field("outcome", info(record.outcome).id);
    out.field("fails", record.fails).field("reason", record.reason);
    out.field("implementation", record.implementation).field("values", values);
    if (tolerance) {
        out.key("tolerance").begin_object().field("absolute", tolerance->absolute);
        out.field("relative", tolerance->relative).end_object();
    }
    out.end_object();
}

std::string log_entry(const Record& record) {
    std::string entry = sformat("=== {}: {} ===\n", record.key, info(record.outcome).id);
    for (const std::string& text : {record.reason, record.output}) {
        entry += trim(text).empty() ? "" : sformat("{}\n", trim(text));
    }
    return entry;
}

void run_reference(Row& row) {
    json::Writer out;
    out.begin_object().field("backend_used", cpu_backend).key("graphs").begin_array();
    for (const FixtureGraph& graph : fixture()) {
        write_graph(out, {.key = graph.name(), .outcome = Outcome::Passed}, graph.by_reference());
        row.log += sformat("=== {}: computed ===\n", graph.name());
    }
    row.output = out.end_array().end_object().text();
}

// A known bug is a bug all the same to whoever reads the evidence.
Record without_expectation(Record record) {
    if (record.failed_as || record.outcome == Outcome::UnexpectedPass) {
        record.outcome = record.failed_as.value_or(Outcome::Passed);
        record.fails = record.failed_as.has_value();
    }
    return record;
}

// The gate's own checks come first, such as those for stray and missing writes.
std::map<std::string, Record> gate_on_fixture(const Fleet& fleet, const Engine& engine,
                                              const EngineConfigs& configs, const fs::path& tree) {
    for (const FixtureGraph& graph : fixture()) {
        graph.write_into(tree);
    }
    GateOptions options = gate_options(fleet);
    options.verification.mode = VerificationMode::Cpu;
    options.configs = configs;
    std::map<std::string, Record> records;
    run_gate(discover(tree), fleet, options, {[&](const Record& record) {
                 if (record.engine.empty() || record.engine == engine.info.name) {
                     records[record.key] = without_expectation(without_cut_text(record));
                 }
             }});
    return records;
}

void run_engine(Row& row, const Fleet& fleet, const fs::path& scratch) {
    const Engine& engine = *std::ranges::find(fleet.engines(), false, &Engine::is_sibling);
    const EngineConfigs configs = load_configs(fleet);
    std::map<std::string, Record> records = gate_on_fixture(fleet, engine, configs, scratch);

    json::Writer out;
    out.begin_object().field("backend_used", engine.info.name).field("arch", engine.info.raw_arch);
    out.field("device", engine.info.device).key("graphs").begin_array();
    for (const FixtureGraph& graph : fixture()) {
        Record& record = records.at(graph.name());
        std::optional<std::vector<double>> values;
        try {
            values = record.checks.oracle.empty() ? values : graph.by_engine(engine);
        } catch (const Interrupted&) {
            throw;
        } catch (const Error& error) {
            if (!record.fails) {
                record = {
                    .key = record.key, .outcome = Outcome::Unstable, .fails = true, .reason = error.what()};
            }
        }
        write_graph(out, record, values, configs.of(engine.info.name).tolerance(record.test_name));
        row.log += log_entry(record);
    }
    row.output = out.end_array().end_object().text();
}

class Engines : public Subject {
public:
    explicit Engines(const Options& options) : options_(options), loading_(options.fleet) {
        loading_.device_index = options.device_index;
        loading_.timeout_seconds = options.timeout_seconds.value_or(FleetOptions().timeout_seconds);
        if (options.tree) {
            tree_.emplace(options);
        }
    }

    std::optional<fs::path> checkout() const override { return options_.tree; }
    std::optional<std::string> pinned_outputs() const override { return pinned_fixture_outputs(); }

    Setup look_around(const Machine& /*machine*/) override {
        Setup setup{.artifacts = {{.role = "fixture", .path = "built in", .sha256 = fixture_sha256()}}};
        if (loading_.config && fs::is_regular_file(*loading_.config)) {
            setup.artifacts.push_back(Artifact::of_file("config", os::full_path(*loading_.config)));
        }
        try {
            while (!try_plugins(setup)) {
            }
        } catch (const Interrupted&) {
            throw;
        } catch (const Error& error) {
            setup.problems.emplace_back(error.what());
        }
        problems_ = setup.problems;
        return setup;
    }

    void attempt(Row& row, const fs::path& scratch, const Redactor& redact) override {
        row.status = 0;
        if (row.backend == cpu_backend) {
            run_reference(row);
        } else if (const std::unique_ptr<Fleet> fleet = load(row)) {
            run_engine(row, *fleet, scratch);
            row.tree = tree_ ? std::optional(tree_->run(*fleet, redact, row.log)) : std::nullopt;
        }
    }

private:
    // False if a plugin had to be left out: one that does not load costs only its own engines.
    bool try_plugins(Setup& setup) {
        try {
            describe(Fleet(loading_), setup);
            return true;
        } catch (const PluginNotLoaded& failure) {
            std::vector<fs::path> files =
                loading_.articles.empty() ? default_plugins() : std::vector<fs::path>();
            std::ranges::transform(loading_.articles, std::back_inserter(files), find_plugin);
            if (std::erase(files, fs::path(failure.place().file)) == 0 || files.empty()) {
                throw;
            }
            setup.problems.emplace_back(failure.what());
            loading_.articles.clear();
            for (const fs::path& file : files) {
                loading_.articles.push_back(file.string());
            }
            return false;
        }
    }

    void describe(const Fleet& fleet, Setup& setup) {
        for (const auto& plugin : fleet.plugins()) {
            const PluginInfo& loaded = plugin->info();
            setup.artifacts.push_back(Artifact::of_file("plugin", loaded.file, loaded.version));
            if (!loaded.library_file.empty()) {
                setup.artifacts.push_back(
                    Artifact::of_file("library", loaded.library_file, loaded.library_version));
            }
        }
        for (const Engine& engine : fleet.engines()) {
            engine_names_.push_back(engine.info.name);
            // Nobody needs evidence about the example, unless they ask for it.
            if (engine.plugin->info().name != example_plugin || !options_.fleet.articles.empty()) {
                setup.offers.push_back({engine.info.name, engine.info.raw_arch});
            }
        }
        for (const AbsentPlugin& plugin : fleet.absent()) {
            setup.problems.push_back(sformat("the plugin {} is not available here: {}",
                                             fs::path(plugin.file).stem().string(), plugin.reason));
        }
    }

    // Null if the engine cannot be had, and then the row says why.
    std::unique_ptr<Fleet> load(Row& row) const {
        const std::vector<std::string_view> names(engine_names_.begin(), engine_names_.end());
        std::vector<std::string> reasons = problems_;
        std::optional<int> status = status_unavailable;
        if (std::ranges::count(names, row.backend) > 0) {
            FleetOptions options = loading_;
            options.engine = row.backend;
            try {
                auto fleet = std::make_unique<Fleet>(options);
                load_configs(*fleet);  // A fault in it is this row's problem.
                return fleet;
            } catch (const Interrupted&) {
                throw;
            } catch (const PluginNotLoaded& failure) {
                reasons = {failure.what()};
            } catch (const Error& error) {
                reasons = {error.what()};
                status.reset();
            }
        } else if (!names.empty() || reasons.empty()) {
            reasons.insert(reasons.begin(), unknown_word("engine", row.backend, names));
        }
        row.status = status;
        row.problem = join(reasons, "\n");
        row.log = row.problem + '\n';
        return nullptr;
    }

    const Options& options_;
    FleetOptions loading_;
    std::optional<TreeRunner> tree_;
    std::vector<std::string> engine_names_;
    std::vector<std::string> problems_;
};

}  // namespace

std::unique_ptr<Subject> make_engines_subject(const Options& options) {
    return std::make_unique<Engines>(options);
}

}  // namespace claimgate::evidence
