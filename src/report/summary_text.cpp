#include "report/summary_text.hpp"

#include <algorithm>

#include "results/notes.hpp"
#include "results/warnings.hpp"

namespace claimgate {
namespace {

std::string scope_of(const RunInfo& run, const Summary& summary) {
    const Selection& selection = run.selection;
    std::string scope =
        sformat("{} of {}, mode {}", counted(summary.tally.cases, "case"), run.tree, modes[run.mode]);
    if (selection.tier) {
        scope += sformat(", up to the {} tier", tiers[*selection.tier]);
    }
    if (!selection.filter.text().empty()) {
        scope += sformat(", filter {}", selection.filter.text());
    }
    if (!selection.model.empty()) {
        scope += sformat(", model {}", selection.model);
    }
    if (selection.shard.count > 1) {
        scope += sformat(", shard {} of {}", selection.shard.describe(),
                         counted(summary.survey.selected_cases, "case"));
    }
    return scope;
}

void print_rules(const Console& console, const RunInfo& run) {
    std::vector<std::string> flags = run.allowances;
    flags.insert(flags.end(), run.verification_flags.begin(), run.verification_flags.end());
    if (run.strict) {
        flags.emplace_back("--strict");
    }
    if (!flags.empty()) {
        console.safe_lines(join(flags, " "), "  under ", "  ");
    }
    for (const auto& [engine, config] : run.configs) {
        console.safe_lines(sformat("{} is configured by {}", engine, config.file), "  ", "  ");
    }
}

std::uint64_t reached(const Tally& tally, Level level) {
    std::uint64_t count = 0;
    for (const EngineTally& engine : tally.engines) {
        count += engine.reached[static_cast<std::size_t>(level)];
    }
    return count;
}

// A row for each engine, and then one for each model on each engine.
void print_engines(const Console& console, const Tally& tally, const ModelTallies& models) {
    std::vector<std::vector<std::string>> rows{{"engine", "target", "claims held"}};
    std::vector<const EngineTally*> counts;
    const auto add_row = [&](const std::string& name, const std::string& target, const EngineTally& own) {
        rows.push_back(
            {name, target, sformat("{} of {}", with_commas(own.claims_held), with_commas(own.claims))});
        counts.push_back(&own);
    };
    for (const EngineTally& engine : tally.engines) {
        add_row(engine.engine, engine.target.describe(), engine);
        for (const auto& [name, of_model] : models.by_name) {
            for (const EngineTally& own : of_model.engines) {
                if (own.engine == engine.engine && own.target == engine.target) {
                    add_row("  " + name, "", own);
                }
            }
        }
    }
    const auto add_column = [&](const char* title, const auto& count_of) {
        rows.front().emplace_back(title);
        for (std::size_t row = 1; row < rows.size(); ++row) {
            rows[row].push_back(with_commas(std::invoke(count_of, *counts[row - 1])));
        }
    };
    const auto at = [](Level level) {
        return [level](const EngineTally& engine) { return engine.reached[static_cast<std::size_t>(level)]; };
    };
    add_column("verified", at(Level::Full));
    if (reached(tally, Level::Executable) > 0) {
        add_column("ran", at(Level::Executable));
    }
    add_column("built", at(Level::Buildable));
    add_column("accepted", at(Level::Applicability));
    add_column("declined", &EngineTally::declined);
    add_column("unknown", &EngineTally::unknown);
    add_column("failed", &EngineTally::failed);
    if (tally.total(&EngineTally::expected_to_fail) > 0) {
        add_column("failed as expected", &EngineTally::expected_to_fail);
    }
    if (rows.size() > 1) {
        console.line();
        console.table(rows, 2);
    }
}

void print_outcomes(const Console& console, const Tally& tally) {
    const auto line_for = [](Outcome outcome, std::uint64_t count) {
        return sformat("{:>9}  {}: {}", with_commas(count), info(outcome).id, info(outcome).label);
    };
    if (tally.records > 0) {
        console.line();
    }
    for (const auto& [outcome, count] : tally.not_failing) {
        const bool is_waived = info(outcome).standing == Standing::Failure;
        console.line(line_for(outcome, count) + (is_waived ? " (waived)" : ""));
    }
    for (const auto& [outcome, count] : tally.failing) {
        console.line(console.styled(Style::Red, line_for(outcome, count)));
    }
}

void print_notes(const Console& console, const Tally& tally) {
    std::vector<std::string> lines;
    const auto add = [&](std::uint64_t count, std::string_view what) {
        lines.push_back(sformat("{:>9}  {} {}", with_commas(count), count == 1 ? "result" : "results", what));
    };
    for (const auto& [phrase, count] : tally.notes) {
        add(count, notes::told(phrase));
    }

    for (const auto& [pass, count] : tally.verified_by) {
        if (pass != Pass::Ordinary) {
            add(count, sformat("also verified by the {} pass", pass_names[pass]));
        }
    }
    if (const Tally::Share& unjudged = tally.unjudged; unjudged.records > 0) {
        add(unjudged.records,
            sformat("had elements that could be anything, or are saturated: {} of {} in the ordinary pass",
                    with_commas(unjudged.elements), with_commas(unjudged.of_elements)));
    }
    if (const Tally::Share& sampled = tally.sampled; sampled.records > 0) {
        const double share = static_cast<double>(sampled.elements) / static_cast<double>(sampled.of_elements);
        add(sampled.records,
            sformat("sampled: {} of {} elements were compared in the ordinary pass ({:.3g}%)",
                    with_commas(sampled.elements), with_commas(sampled.of_elements), 100 * share));
    }
    std::ranges::sort(lines, {},
                      [](std::string_view line) { return line.substr(line.find(' ', line.find("result"))); });
    if (!lines.empty()) {
        console.line();
        console.safe_lines(join(lines, "\n"));
    }
}

std::uint64_t count_of(Outcome outcome, const Tally& tally) {
    return tally.not_failing.contains(outcome) ? tally.not_failing.at(outcome) : 0;
}

std::uint64_t count_of(const notes::Note& note, const Tally& tally) {
    const auto found = tally.notes.find(std::string(note.phrase));
    return found != tally.notes.end() ? found->second : 0;
}

// What made the run easier to pass.
std::vector<std::string> liberties_of(const Tally& tally, const ModelTallies& models) {
    std::vector<std::string> liberties;
    const auto add = [&](std::uint64_t count, std::string_view what) {
        if (count > 0) {
            liberties.push_back(sformat("{} {}", with_commas(count), what));
        }
    };
    std::uint64_t fixed = 0;
    for (const notes::Note& note : notes::fixed_tolerances) {
        fixed += count_of(note, tally);
    }
    add(count_of(Outcome::ExpectedFailure, tally), "failed as expected");
    add(count_of(Outcome::Skipped, tally), "skipped");
    add(fixed, "judged by a fixed tolerance");
    add(tally.with_an_allowance, "with an allowance");
    add(tally.sampled.records, "sampled");
    add(tally.with_a_pass_waived, "with a pass waived");
    add(count_of(Outcome::NoOracle, tally), "with the comparison waived");
    add(tally.failed_queries.count, "with an error for a verdict");
    add(tally.without_stored_data.count, "without their stored data");
    add(tally.with_ignored_data.count, "with stored data that git ignores");
    add(tally.with_unknown_form.count, "with a native form passed over");
    std::uint64_t for_a_family = 0;
    std::set<std::string> cpus;
    for (const EngineTally& engine : tally.engines) {
        for_a_family += engine.cpus_in_family.empty() ? 0 : engine.claims;
        cpus.insert(engine.cpus_in_family.begin(), engine.cpus_in_family.end());
    }
    add(for_a_family, "claimed for a family of CPUs and checked on " + printable(join(cpus, " or ")));
    std::uint64_t left_out = 0;
    for (const auto& [name, of_model] : models.by_name) {
        for (const auto& [op, count] : models.models.at(name).left_out) {
            left_out += count;
        }
    }
    add(left_out, "of the models' ops with no case");
    return liberties;
}

std::string described_devices(const Tally& tally) {
    std::set<std::string> archs;
    for (const EngineTally& engine : tally.engines) {
        if (engine.is_described) {
            archs.insert(printable(engine.target.arch));
        }
    }
    return archs.empty() ? ""
                         : sformat("; {} {} described, not present", join(archs, ", "),
                                   archs.size() > 1 ? "were" : "was");
}

// Empty if every claimed engine is loaded.
std::string claims_not_loaded(const RunInfo& run, const Summary& summary) {
    constexpr std::size_t most_named = 4;
    std::uint64_t claims = 0;
    std::vector<std::string> names;
    for (const auto& [engine, counts] : summary.survey.claims) {
        // A merge of several platforms has engines that the first one's run lacks.
        if (run.archs().contains(engine) ||
            std::ranges::count(summary.tally.engines, engine, &EngineTally::engine) > 0) {
            continue;
        }
        for (const auto& [target, count] : counts) {
            claims += count;
        }
        if (names.size() <= most_named) {
            names.push_back(names.size() < most_named ? printable(engine) : "others");
        }
    }
    return names.empty() ? ""
                         : sformat("; {} not checked, since not loaded: {}", counted(claims, "claim"),
                                   join(names, ", "));
}

std::string verdict_of(const Console& console, const RunInfo& run, const Summary& summary,
                       const ModelTallies& models) {
    const Tally& tally = summary.tally;
    const std::uint64_t claims = tally.total(&EngineTally::claims);
    std::string text = claims == 0
                           ? "no claim was checked"
                           : sformat("{} of {} held", with_commas(tally.total(&EngineTally::claims_held)),
                                     counted(claims, "claim"));
    // In a run that passed, any other claim was accepted and then stopped on request.
    if (const std::uint64_t rest = tally.cut_short.count;
        rest > 0 && summary.passed() && run.enforce && !tally.not_failing.contains(Outcome::ClaimRemoved)) {
        text += sformat(", {} checked short of {} level", with_commas(rest), rest == 1 ? "its" : "their");
    }
    const std::uint64_t ran = reached(tally, Level::Executable);
    text += sformat("; {} verified, {}{} only built, {} only accepted",
                    with_commas(reached(tally, Level::Full)), ran > 0 ? with_commas(ran) + " only ran, " : "",
                    with_commas(reached(tally, Level::Buildable)),
                    with_commas(reached(tally, Level::Applicability)));
    if (const std::vector<std::string> liberties = liberties_of(tally, models); !liberties.empty()) {
        text += "; " + join(liberties, ", ");
    }
    text += described_devices(tally) + claims_not_loaded(run, summary);
    if (!run.narrowing_variables.empty()) {
        text += "; narrowed by " + printable(join(run.narrowing_variables, " "));
    }
    if (summary.passed()) {
        return sformat("{}: {}", console.styled(Style::Green, "PASSED"), text);
    }
    return sformat("{}: {}; {}", console.styled(Style::Red, "FAILED"),
                   counted(tally.failures + summary.guards.size(), "failure"), text);
}

}  // namespace

void print_summary(const Console& console, const RunInfo& run, const Summary& summary,
                   const std::vector<std::string>& remarks, const ModelTallies& models) {
    console.line();
    console.line(console.styled(Style::Bold, printable(scope_of(run, summary))));
    std::set<std::string> told;  // A plugin is loaded once for each target.
    for (const PluginInfo& plugin : run.plugins) {
        if (told.insert(describe(plugin)).second) {
            console.safe_lines(describe(plugin), "  ", "  ");
        }
    }
    print_rules(console, run);
    print_engines(console, summary.tally, models);
    print_outcomes(console, summary.tally);
    print_notes(console, summary.tally);
    console.line();
    for (const Warning& warning : warnings_of(run, summary.tally, summary.survey, summary.added_claims)) {
        console.safe_lines(warning.text, console.styled(Style::Yellow, "warning: "), "  ");
    }
    for (const std::string& warning : summary.merge_warnings) {
        console.safe_lines(warning, console.styled(Style::Yellow, "warning: "), "  ");
    }
    for (const std::string& remark : remarks) {
        console.safe_lines(remark, "", "  ");
    }
    console.line(verdict_of(console, run, summary, models));
}

}  // namespace claimgate
