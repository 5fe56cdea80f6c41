#include "search/compare/compare_report.hpp"

#include <algorithm>

#include "report/markdown.hpp"
#include "results/run_rules.hpp"

namespace claimgate::search {
namespace {

// A pull request's comment has a limit.
constexpr std::size_t most_rows = 50;

std::string builds_of(const RunInfo& run) {
    std::vector<std::string> builds;
    builds.reserve(run.plugins.size());
    for (const PluginInfo& plugin : run.plugins) {
        if (std::string build = plugin.library_file.empty() ? plugin.file : describe(plugin);
            std::ranges::count(builds, build) == 0) {
            builds.push_back(std::move(build));
        }
    }
    return join(builds, "; ");
}

}  // namespace

// What may explain a change, though the builds do not.
std::vector<std::string> CompareReport::differences_in_setup() const {
    std::vector<std::string> lines;
    const RunRules earlier = rules_of(before);
    for (const auto& [rule, value] : rules_of(after).everywhere) {
        if (earlier.everywhere.at(rule) != value &&
            !(changes.rivals && (rule.starts_with("engine") || rule.starts_with("configuration")))) {
            lines.push_back(sformat(R"(the runs differ in their {}: "{}", then "{}")", rule,
                                    earlier.everywhere.at(rule), value));
        }
    }
    const auto archs = before.archs();
    for (const auto& [engine, arch] : after.archs()) {
        if (archs.count(engine) == 1 && archs.find(engine)->second != arch) {
            lines.push_back(sformat("{} ran on {}, then on {}", engine, archs.find(engine)->second, arch));
        }
    }
    return lines;
}

std::vector<CompareReport::Section> CompareReport::sections() const {
    std::vector<Section> all;
    for (const auto& [name, index] : models) {
        if (after.selection.model.empty() || after.selection.model == name) {
            all.push_back({name, &index});
        }
    }
    Section others{models.empty() ? "" : "Cases of no model"};
    for (const auto& [kind, listed] : changes.by_kind()) {
        for (const Change& change : listed) {
            for (Section& section : all) {
                if (section.model->cases.contains(change.key)) {
                    section.by_kind[kind].push_back(&change);
                }
            }
            if (uses_of(models, change.key).empty()) {
                others.by_kind[kind].push_back(&change);
            }
        }
    }
    all.push_back(std::move(others));
    std::erase_if(all, [](const Section& section) { return section.by_kind.empty(); });
    return all;
}

std::string CompareReport::heading(ChangeKind kind, std::size_t count) const {
    std::string words(change_headings[kind]);
    if (changes.rivals && (kind == ChangeKind::BecameWrong || kind == ChangeKind::SupportLost)) {
        words = sformat("{} on {}", kind == ChangeKind::BecameWrong ? "Failing" : "Unsupported",
                        changes.rivals->back());
    }
    return sformat("{} ({})", words, with_commas(count));
}

std::string CompareReport::verdict() const {
    const std::string counts = sformat(
        "{} compared; {} verified in both, {} failing in both; {}", counted(changes.compared, "result"),
        with_commas(changes.verified_in_both), with_commas(changes.failing_in_both),
        timed ? with_commas(*timed) + " timed" : "results files hold no times");
    if (changes.worse() > 0) {
        return sformat("FAILED: {} for the worse. {}", counted(changes.worse(), "change"), counts);
    }
    return changes.compared > 0 ? "PASSED: nothing got worse. " + counts
                                : "SKIPPED: nothing could be compared";
}

void CompareReport::print_text(const Console& console) const {
    console.safe_lines(builds_of(before), "before  ");
    console.safe_lines(builds_of(after), "after   ");
    for (const Section& section : sections()) {
        if (!section.title.empty()) {
            console.line();
            console.line(console.styled(Style::Bold, printable("== " + section.title)));
        }
        for (const auto& [kind, listed] : section.by_kind) {
            console.line();
            console.line(console.styled(kind <= ChangeKind::TooSlow ? Style::Red : Style::Bold,
                                        printable(heading(kind, listed.size()))));
            for (const Change* change : listed) {
                const std::string line = sformat("{}  {}  {}", change->key, change->engine, change->detail);
                console.safe_lines(section.model != nullptr
                                       ? section.model->cases.at(change->key).describe() + '\n' + line
                                       : line,
                                   "  ", "    ");
            }
        }
    }
    console.line();
    for (const std::string& difference : differences_in_setup()) {
        console.safe_lines(difference, console.styled(Style::Yellow, "warning: "));
    }
    console.line(
        console.styled(changes.worse() == 0 && changes.compared > 0 ? Style::Green : Style::Red, verdict()));
}

void CompareReport::print_markdown(const Console& console) const {
    std::string text = sformat("**{}**\n\n- Before: {}\n- After: {}\n", verdict(),
                               markdown::code(builds_of(before)), markdown::code(builds_of(after)));
    for (const std::string& difference : differences_in_setup()) {
        text += sformat("- Warning: {}\n", markdown::text(difference));
    }
    for (const Section& section : sections()) {
        text += section.title.empty() ? "" : sformat("\n## {}\n", markdown::text(section.title));
        for (const auto& [kind, listed] : section.by_kind) {
            text += sformat("\n### {}\n\n{}", markdown::text(heading(kind, listed.size())),
                            markdown::header({"Case", "Engine", "Change"}));
            for (const Change* change : std::span(listed).first(std::min(listed.size(), most_rows))) {
                const std::string use =
                    section.model != nullptr
                        ? markdown::text(section.model->cases.at(change->key).describe()) + "<br>"
                        : "";
                text += markdown::row({use + markdown::code(change->key), markdown::code(change->engine),
                                       markdown::text(change->detail)});
            }
            text += listed.size() > most_rows
                        ? sformat("\nAnd {} more.\n", with_commas(listed.size() - most_rows))
                        : "";
        }
    }
    for (const std::string_view line : split(trim(text), '\n')) {
        console.line(line);
    }
}

}  // namespace claimgate::search
