#include <algorithm>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/gate_flags.hpp"
#include "gate/configuration.hpp"
#include "gate/gate.hpp"
#include "os/system.hpp"
#include "results/results_reader.hpp"
#include "search/compare/compare_report.hpp"
#include "search/compare/speeds.hpp"

namespace claimgate::cli {
namespace {

// What tells `git bisect run` that a commit is neither good nor bad.
constexpr int exit_cannot_tell = 125;

enum class ReportFormat { Text, Markdown };
constexpr auto report_formats = spell<ReportFormat>("format", "text", "md");

// The plugins that took a library, and no others.
std::unique_ptr<Fleet> fleet_with_library(FleetOptions options, const fs::path& library) {
    options.libraries.push_back(library);
    if (options.articles.empty()) {
        const Fleet defaults(options);
        for (const auto& plugin : defaults.plugins()) {
            if (plugin->has_loaded(library)) {
                options.articles.push_back(plugin->info().file);
            }
        }
    }
    return std::make_unique<Fleet>(options);
}

// `build` is an interpreter, a plugin, or a library that a plugin wraps.
std::unique_ptr<Fleet> fleet_with(FleetOptions options, const std::string& build) {
    const fs::path file = build;
    if (file.filename().string().starts_with("python") && file.extension() != ".py" &&
        file.extension() != ".so") {
        options.python = build;
        options.articles = options.articles.empty() ? std::vector<std::string>{"pytorch"} : options.articles;
        return std::make_unique<Fleet>(options);
    }
    try {
        FleetOptions as_plugin = options;
        as_plugin.articles = {build};
        return fs::is_directory(file) ? fleet_with_library(options, file)
                                      : std::make_unique<Fleet>(as_plugin);
    } catch (const PluginNotLoaded& failure) {
        if (!failure.reason().starts_with(is_no_plugin)) {
            throw;
        }
    }
    return fleet_with_library(std::move(options), file);
}

class Compare : public Command {
public:
    void declare(Flags& flags) override {
        flags.values("input", "TREE | BEFORE.jsonl AFTER.jsonl", inputs_,
                     "A tree to run on two builds (default: the manifest's), or the --results of two runs");
        flags.value("--before", "BUILD", before_, "A library, a plugin or a Python interpreter");
        flags.value("--after", "BUILD", after_, "The same, upgraded; or another runtime's plugin");
        flags.value("--max-slowdown", "RATIO", max_slowdown_,
                    "Fail if a case takes over so many times as long (default 2)");
        flags.choice("--format", report_formats, format_, "md suits a pull request");
        declare_selection(flags, flags_.gate.selection);
        flags_.declare_engines(flags);
        flags_.declare_checks(flags);
    }

    int run() override {
        if (inputs_.size() == 2 && !before_ && !after_) {
            return compare_files();
        }
        if (inputs_.size() > 1 || !before_ || !after_) {
            throw Error("give a tree with --before and --after, or else two results files");
        }
        if (max_slowdown_ < 1) {
            throw Error("--max-slowdown: give a ratio of 1 or more");
        }
        return compare_builds(*before_, *after_);
    }

private:
    int compare_files() {
        ResultsReader before(inputs_[0]);
        ResultsReader after(inputs_[1]);
        changes_.pair_engines(before.run(), after.run());
        while (const std::optional<Record> record = before.next()) {
            changes_.add_before(*record);
        }
        while (const std::optional<Record> record = after.next()) {
            changes_.add_after(*record);
        }
        changes_.finish();
        std::vector<Error> told_by_the_run;
        return report(before.run(), after.run(), std::nullopt,
                      read_models(after.run().tree, disk(), told_by_the_run));
    }

    int compare_builds(const std::string& earlier, const std::string& later) {
        const fs::path folder = inputs_.empty() ? TreeArgument().get() : inputs_.front();
        flags_.settle(folder);
        const Discovery tree = discover(folder);
        os::catch_interrupts();
        std::unique_ptr<Fleet> before = fleet_with(flags_.fleet, earlier);
        std::unique_ptr<Fleet> after;
        try {
            after = fleet_with(flags_.fleet, later);
        } catch (const Interrupted&) {
            throw;
        } catch (const Error& failure) {
            const Console errors(stderr);
            errors.safe_lines(failure.what(), errors.styled(Style::Red, "error: "), "  ");
            return exit_cannot_tell;
        }
        changes_.pair_engines(describe_run(folder, *before, flags_.gate),
                              describe_run(folder, *after, flags_.gate));
        if (changes_.rivals) {
            keep_only(before, changes_.rivals->front());
            keep_only(after, changes_.rivals->back());
        }
        const RunInfo first = run_on(*before, tree, earlier, &search::Changes::add_before);
        const RunInfo second = run_on(*after, tree, later, &search::Changes::add_after);
        changes_.finish();
        Progress progress(stderr);
        const std::uint64_t timed = search::compare_speeds(
            tree, {before.get(), after.get()}, flags_.gate.verification, max_slowdown_, changes_, progress);
        progress.hide();
        return report(first, second, timed, *tree.models);
    }

    static void keep_only(std::unique_ptr<Fleet>& fleet, const std::string& engine) {
        if (fleet->engines().size() > 1) {
            FleetOptions options = fleet->options();
            options.only_engines = {engine};
            fleet = std::make_unique<Fleet>(options);
        }
    }

    RunInfo run_on(const Fleet& fleet, const Discovery& tree, const std::string& build,
                   void (search::Changes::*add)(const Record&)) {
        GateOptions options = flags_.gate;
        options.configs = load_configs(fleet, tree.tree);
        const auto on_record = [&](const Record& record) {
            if (!flags_.fleet.engine || record.engine.empty() || record.engine == flags_.fleet.engine) {
                (changes_.*add)(record);
            }
        };
        Progress progress(stderr);
        run_gate(tree, fleet, options,
                 {on_record, [&](double done) { progress.show(done, "running " + build); }});
        return describe_run(tree.tree, fleet, options);
    }

    int report(const RunInfo& before, const RunInfo& after, std::optional<std::uint64_t> timed,
               const Models& models) const {
        const search::CompareReport report{changes_, before, after, timed, models};
        format_ == ReportFormat::Text ? report.print_text(Console(stdout))
                                      : report.print_markdown(Console(stdout, false));
        if (changes_.worse() > 0) {
            return exit_failed;
        }
        return changes_.compared > 0 ? exit_passed : exit_cannot_tell;
    }

    GateFlags flags_;
    std::vector<fs::path> inputs_;
    std::optional<std::string> before_, after_;
    double max_slowdown_ = 2;
    ReportFormat format_ = ReportFormat::Text;
    search::Changes changes_;
};

const Registration compare_command(
    {"compare", "Show what an upgrade or another runtime changes: support, results and speed", make<Compare>,
     "graphs --before old/libdnnl.so --after new/libdnnl.so"});

}  // namespace
}  // namespace claimgate::cli
