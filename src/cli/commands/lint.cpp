#include "lint/lint.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

void print(const Console& out, const lint::Problem& problem) {
    // Editors and CI annotations want a line and a column, even for a whole file.
    out.line(
        sformat("{}:{}:{}: {} {} [{}]", printable(problem.place.file), std::max(problem.place.line, 1),
                std::max(problem.place.column, 1),
                problem.is_error() ? out.styled(Style::Red, "error:") : out.styled(Style::Yellow, "warning:"),
                printable(problem.message), lint::rules[problem.rule]));
}

class Lint : public Command {
public:
    void declare(Flags& flags) override {
        flags.values("path", "TREE|FILE", options_.paths,
                     "A tree; with files, only their bundles are checked");
        flags.value("--golden-data-dir", "TREE", tree_,
                    "The tree, as a flag (or HIPDNN_TEST_GOLDEN_DATA_DIR)");
        flags.call_each("--allow", "RULE", "Turn a rule off; repeats", [&](const std::string& word) {
            const auto rule = lint::rules.find(word);
            if (!rule) {
                throw Error(lint::rules.unknown(word));
            }
            options_.allowed.insert(*rule);
        });
        flags.call_each(
            "--for", "hipdnn", "Also check that hipDNN's own reader and verifier take the tree",
            [&](const std::string& word) {
                if (word != "hipdnn") {
                    throw Error(unknown_word("reader", word, std::array<std::string_view, 1>{"hipdnn"}));
                }
                options_.for_hipdnn = true;
            });
        flags.toggle("--fix", options_.fix, "Make sidecars canonical, and spell out missing levels");
    }

    int run() override {
        if (!tree_ && options_.paths.empty()) {
            tree_ = TreeArgument().get();
        }
        if (tree_) {
            options_.paths.push_back(*tree_);
        }
        const Console out(stdout);
        const lint::Totals totals =
            lint::run(options_, {[&](const lint::Problem& problem) { print(out, problem); },
                                 [&](const fs::path& file, const std::string& what) {
                                     out.line(printable(sformat("{}: fixed: {}", file.string(), what)));
                                 }});
        out.line(sformat("Checked {} in {}: {}, {}{}.", counted(totals.cases, "case"),
                         counted(totals.bundles, "bundle"), counted(totals.errors, "error"),
                         counted(totals.warnings, "warning"),
                         totals.allowed > 0 ? sformat(", {} allowed", with_commas(totals.allowed)) : ""));
        return totals.errors == 0 ? exit_passed : exit_failed;
    }

private:
    lint::Options options_;
    std::optional<fs::path> tree_;
};

const Registration lint_command({"lint", "Check bundles and sidecars, with no engine", make<Lint>,
                                 "graphs --fix"});

}  // namespace
}  // namespace claimgate::cli
