#include "results/merge.hpp"

#include <algorithm>
#include <ranges>

#include "catalog/discovery.hpp"
#include "catalog/tree_hash.hpp"
#include "results/merge_stream.hpp"
#include "results/run_rules.hpp"

namespace claimgate {
namespace {

constexpr std::size_t most_listed = 10;

std::string name_of(const RunInfo& run) {
    std::set<std::string> archs;
    std::ranges::copy(std::views::values(run.archs()), std::inserter(archs, archs.end()));
    return sformat("{}/{}", join(archs, "+"), platforms[run.platform]);
}

void compare(const ResultsReader& first, const ResultsReader& other, RunRules::Values RunRules::* group,
             std::vector<std::string>& problems) {
    const RunRules::Values expected = rules_of(first.run()).*group;
    const RunRules found = rules_of(other.run());
    for (const auto& [what, value] : found.*group) {
        if (value != expected.at(what)) {
            problems.push_back(sformat(R"({} and {} differ in their {}: "{}" and "{}")",
                                       first.file().string(), other.file().string(), what,
                                       trim(expected.at(what)), trim(value)));
        }
    }
}

std::vector<std::string> claims_without_results(const RunInfo& run, const Summary& summary) {
    std::vector<std::string> warnings;
    for (const auto& [engine, arch] : run.archs()) {
        if (!summary.survey.claims.contains(engine)) {
            continue;
        }
        Survey::ClaimCounts missing = summary.survey.claims.at(engine);
        for (const EngineTally& ran : summary.tally.engines) {
            if (ran.engine == engine) {
                missing.erase(ran.target);
            }
        }
        std::vector<std::string> targets;
        std::ranges::transform(std::views::keys(missing), std::back_inserter(targets), &Target::describe);
        if (!targets.empty()) {
            warnings.push_back(
                sformat("{} is claimed for {}, for which there are no results", engine, join(targets, ", ")));
        }
    }
    return warnings;
}

RunInfo unsharded(RunInfo run) {
    run.selection.shard = {};
    return run;
}

void add_survey(Survey& all, const Survey& one) {
    all.selected_cases = std::max(all.selected_cases, one.selected_cases);
    all.claims.insert(one.claims.begin(), one.claims.end());
    if (all.warnings.empty()) {
        all.warnings = one.warnings;
    }
}

}  // namespace

Merge::Merge(std::span<const fs::path> files) {
    for (const fs::path& file : files) {
        try {
            ResultsReader shard(file);
            const std::string name = name_of(shard.run());
            const auto run = std::ranges::find(runs_, name, &ArchRun::name);
            (run != runs_.end() ? *run : runs_.emplace_back(ArchRun{name}))
                .shards.push_back(std::move(shard));
        } catch (const Error& error) {
            incomplete(error.what());
        }
    }
    std::ranges::sort(runs_, {}, &ArchRun::name);
    check_settings();
    for (ArchRun& run : runs_) {
        check_shards(run);
    }
}

void Merge::check_settings() {
    for (const ArchRun& run : runs_) {
        for (const ResultsReader& shard : run.shards) {
            compare(runs_.front().shards.front(), shard, &RunRules::everywhere, problems_);
            compare(run.shards.front(), shard, &RunRules::on_one_arch, problems_);
        }
    }
}

// Leaves out repeated shards, so that their records are not counted twice.
void Merge::check_shards(ArchRun& run) {
    const std::int64_t count = run.shards.front().run().selection.shard.count;
    std::map<std::int64_t, ResultsReader> by_number;
    for (ResultsReader& reader : run.shards) {
        const Shard shard = reader.run().selection.shard;
        if (const auto earlier = by_number.find(shard.number); earlier != by_number.end()) {
            incomplete(sformat("shard {} of {} is repeated: {} and {}", shard.describe(), run.name,
                               earlier->second.file().string(), reader.file().string()));
        } else {
            by_number.emplace(shard.number, std::move(reader));
        }
    }
    for (std::int64_t number = 1, missing = 0; number <= count && missing <= std::int64_t{most_listed};
         ++number) {
        if (!by_number.contains(number)) {
            incomplete(sformat("shard {}/{} of {} is missing", number, count, run.name));
            ++missing;
        }
    }
    run.shards.clear();
    for (auto& [number, reader] : by_number) {
        run.shards.push_back(std::move(reader));
    }
}

RunInfo Merge::overall() const {
    if (runs_.empty()) {
        return {.tree = "no tree"};
    }
    RunInfo all = unsharded(runs_.front().shards.front().run());
    for (const ArchRun& run : runs_) {
        all.strict = all.strict || std::ranges::any_of(run.shards, [](const ResultsReader& shard) {
                         return shard.run().strict;
                     });
        for (const PluginInfo& plugin : run.shards.front().run().plugins) {
            if (std::ranges::count(all.plugins, describe(plugin),
                                   [](const PluginInfo& p) { return describe(p); }) == 0) {
                all.plugins.push_back(plugin);
            }
        }
    }
    return all;
}

GuardOptions Merge::guards_for(const RunInfo& run, GuardOptions guards) const {
    guards.strict = guards.strict || overall().strict;
    // NAME@ARCH is required only of the run on that arch. If there is none, the first run reports it.
    const bool is_first = name_of(run) == runs_.front().name;
    std::erase_if(guards.required_engines, [&](const std::string& required) {
        const bool is_in_some_run = std::ranges::any_of(
            runs_, [&](const ArchRun& any) { return is_loaded(required, any.shards.front().run()); });
        return !is_loaded(required, run) && (is_in_some_run || !is_first);
    });
    return guards;
}

Summary Merge::reduce(const std::optional<fs::path>& tree, const GuardOptions& guards, const Events& events) {
    const std::optional<Discovery> bundles = tree ? std::optional(discover(*tree)) : std::nullopt;
    if (bundles && !runs_.empty() && tree_hash(*bundles) != overall().tree_hash) {
        incomplete(
            sformat("the results are of another tree than {}, or it has changed since", tree->string()));
    }
    Summary summary;
    std::uint64_t cases = 0;
    for (ArchRun& run : runs_) {
        const RunInfo info = unsharded(run.shards.front().run());
        events.on_run(info);
        const bool was_whole = problems_.empty();
        Tally tally;
        MergeStream stream(run.shards, problems_);
        while (const std::optional<Record> record = stream.next()) {
            tally.add(*record);
            summary.tally.add(*record);
            events.on_record(*record);
        }
        Survey survey;
        GuardOptions options = guards_for(info, guards);
        for (const ResultsReader& shard : run.shards) {
            add_survey(survey, shard.survey());
            // Only this shows that a shard which is not strict was writing claims.
            options.writes_claims =
                options.writes_claims ||
                std::ranges::count(shard.guards(), Outcome::QueryFailed, &GuardFailure::outcome) > 0;
            // Other guards are judged again on the whole; these cannot be.
            std::ranges::copy_if(shard.guards(), std::back_inserter(summary.guards),
                                 [](const GuardFailure& guard) {
                                     return guard.outcome == Outcome::WriteFailed ||
                                            guard.outcome == Outcome::IncompleteResults;
                                 });
        }
        if (was_whole && problems_.empty() && tally.cases != survey.selected_cases) {
            incomplete(sformat("{} has results for {} of {}", run.name, with_commas(tally.cases),
                               counted(survey.selected_cases, "selected case")));
        }
        if (bundles) {
            if (const auto lacking = stream.cases_without_result(*bundles, info.selection)) {
                incomplete(sformat("on {}, {}", run.name, *lacking));
            }
        }
        for (GuardFailure& failure : check_guards(info, tally, survey, options)) {
            summary.guards.push_back({failure.outcome, runs_.size() > 1
                                                           ? sformat("on {}: {}", run.name, failure.reason)
                                                           : failure.reason});
        }
        add_survey(summary.survey, survey);
        cases = std::max(cases, tally.cases);
    }
    summary.merge_warnings = claims_without_results(overall(), summary);
    summary.tally.cases = cases;  // Every arch ran the same ones.
    if (!problems_.empty()) {
        const auto shown = std::span(problems_).first(std::min(problems_.size(), 2 * most_listed));
        summary.guards.insert(summary.guards.begin(),
                              {Outcome::IncompleteResults,
                               join(shown, "\n") + (shown.size() < problems_.size() ? "\n..." : "")});
    }
    return summary;
}

}  // namespace claimgate
