#include "results/guards.hpp"

#include <algorithm>

#include "results/warnings.hpp"

namespace claimgate {
namespace {

std::string why_no_query(const RunInfo& run, const Tally& tally) {
    if (run.plugins.empty()) {
        return "no engine is loaded";
    }
    if (tally.cases == 0) {
        const bool narrowed = run.selection.leaves_out_cases() || run.selection.tier;
        return (narrowed ? "the filter or tier selects no case of " : "there is no case in ") + run.tree;
    }
    return sformat("{} gave no verdict on any of {}", run.fleet.engine.value_or("the engines"),
                   counted(tally.cases, "case"));
}

std::uint64_t sum_for(std::string_view engine, const Tally& tally, std::uint64_t EngineTally::* count) {
    std::uint64_t sum = 0;
    for (const EngineTally& one : tally.engines) {
        sum += one.engine == engine ? one.*count : 0;
    }
    return sum;
}

void check_what_was_checked(const RunInfo& run, const Tally& tally, std::vector<GuardFailure>& failures) {
    // A sibling's answers say nothing about the engine that the run is for.
    if ((run.fleet.engine ? sum_for(*run.fleet.engine, tally, &EngineTally::resolved)
                          : tally.total(&EngineTally::resolved)) == 0) {
        failures.push_back({Outcome::EmptyQuery, why_no_query(run, tally)});
    }
    for (const EngineTally& engine : tally.engines) {
        if (run.max_level == Level::Full && engine.full_accepted > 0 && engine.compared == 0) {
            failures.push_back(
                {Outcome::NothingVerified,
                 sformat("{} on {} accepted {}, and no output was compared", engine.engine,
                         engine.target.describe(), counted(engine.full_accepted, "full case"))});
        }
    }
}

void check_claims_were_checked(const RunInfo& run, const Tally& tally, const Survey& survey,
                               const GuardOptions& options, std::vector<GuardFailure>& failures) {
    const auto has_claims = [&](const EngineTally& engine) {
        return survey.has_claims(engine.engine, engine.target);
    };
    const bool are_in_other_shards = run.selection.shard.count > 1 &&
                                     tally.total(&EngineTally::claims) == 0 &&
                                     std::ranges::any_of(tally.engines, has_claims);
    if ((options.require_claims || (options.strict && !are_in_other_shards)) &&
        tally.total(&EngineTally::claims_checked) == 0) {
        failures.push_back(
            {Outcome::NoClaimsChecked, sformat("{} was given, and no claim was checked",
                                               options.require_claims ? "--require-claims" : "--strict")});
    }
}

// The engine of this run that NAME or NAME@ARCH stands for.
std::optional<std::string> engine_meant_by(const std::string& required, const RunInfo& run) {
    for (const auto& [engine, arch] : run.archs()) {
        if (required == engine || required == sformat("{}@{}", engine, arch) ||
            required == sformat("{}@{}", engine, Target{arch, run.platform}.describe())) {
            return engine;
        }
    }
    return std::nullopt;
}

std::string why_not_loaded(const std::string& required, const RunInfo& run) {
    const auto archs = run.archs();
    const auto elsewhere = archs.find(required.substr(0, required.rfind('@')));
    return sformat("{} is not loaded{}", required,
                   elsewhere != archs.end() ? "; the engine is on " + elsewhere->second : "");
}

std::optional<std::string> why_no_claim_held(const std::string& name, const std::string& required,
                                             const RunInfo& run, const Tally& tally) {
    const auto engine = std::ranges::find_if(tally.engines, [&](const EngineTally& each) {
        return each.engine == name &&
               (required == name || required.starts_with(sformat("{}@{}", name, each.target.arch)));
    });
    if (engine == tally.engines.end() || engine->claims_checked == 0) {
        return sformat("{} is loaded, but no claim of it was checked", name);
    }
    // A shard may have drawn just the known failures.
    const bool is_for_the_merge =
        run.selection.shard.count > 1 && engine->claims_expected_to_fail == engine->claims;
    if (engine->claims_held > 0 || engine->stopped_at >= run.max_level || is_for_the_merge) {
        return std::nullopt;
    }
    const bool is_sibling = run.fleet.engine && *run.fleet.engine != name;
    return sformat("{} is loaded, but none of its {} held{}", name, counted(engine->claims, "claim"),
                   is_sibling ? "; --engine names another, so it was only queried" : "");
}

// Fails with a heading such as "3 claims neither held nor failed", and a line for each of the first.
void fail_on_any(const Tally::Listing& listing, Outcome outcome, std::string_view noun, std::string_view what,
                 std::vector<GuardFailure>& failures) {
    if (listing.count == 0) {
        return;
    }
    std::string reason = sformat("{} {}:", counted(listing.count, noun), what);
    for (const Record& record : listing.first) {
        const bool was_only_asked = outcome == Outcome::ClaimNotHeld && record.held == Held::NotRun;
        const std::string_view why =
            was_only_asked ? "--engine names another engine" : gist_of(record.reason);
        reason += sformat("\n{}, {}: {}{}{}", record.key, record.engine, info(record.outcome).id,
                          why.empty() ? "" : ": ", why);
    }
    failures.push_back({outcome, reason + (listing.count > listing.first.size() ? "\n..." : "")});
}

void check_strictly(const RunInfo& run, const Tally& tally, const Survey& survey,
                    std::vector<GuardFailure>& failures) {
    using enum Outcome;
    fail_on_any(tally.cut_short, ClaimNotHeld, "claim", "neither held nor failed", failures);
    fail_on_any(tally.without_stored_data, CheckedLess, "result", "lacked the stored data of the case",
                failures);
    fail_on_any(tally.with_ignored_data, CheckedLess, "result", "had stored data that git ignores", failures);
    fail_on_any(tally.with_unknown_form, CheckedLess, "result", "had a native form of an unknown kind",
                failures);
    std::vector<std::string> warnings;
    for (Warning& warning : warnings_of(run, tally, survey)) {
        if (warning.fails_if_strict) {
            warnings.push_back(std::move(warning.text));
        }
    }
    if (!warnings.empty()) {
        failures.push_back({Outcome::StrictWarning, join(warnings, "\n")});
    }
}

void check_floors(const Tally& tally, const GuardOptions& options, std::vector<GuardFailure>& failures) {
    for (const auto& [tier, floor] : options.min_cases) {
        const std::uint64_t cases = tally.cases_by_tier.contains(tier) ? tally.cases_by_tier.at(tier) : 0;
        if (cases < floor) {
            failures.push_back(
                {Outcome::TooFewCases, sformat("the {} tier has {}; its floor is {}", tiers[tier],
                                               counted(cases, "case"), with_commas(floor))});
        }
    }
}

}  // namespace

std::vector<GuardFailure> check_guards(const RunInfo& run, const Tally& tally, const Survey& survey,
                                       const GuardOptions& options) {
    std::vector<GuardFailure> failures;
    const bool is_shard = run.selection.shard.count > 1;
    const bool got_no_share = is_shard && tally.cases == 0 && survey.selected_cases > 0;
    if (!got_no_share || run.plugins.empty()) {
        check_what_was_checked(run, tally, failures);
        check_claims_were_checked(run, tally, survey, options, failures);
    }
    for (const std::string& required : options.required_engines) {
        const std::optional<std::string> engine = engine_meant_by(required, run);
        if (!engine) {
            failures.push_back({Outcome::EngineNotChecked, why_not_loaded(required, run)});
        } else if (const auto why = why_no_claim_held(*engine, required, run, tally); why && !got_no_share) {
            failures.push_back({Outcome::EngineNotChecked, *why});
        }
    }
    if (options.strict || options.writes_claims) {
        fail_on_any(tally.failed_queries, Outcome::QueryFailed, "result", "had an error for a verdict",
                    failures);
    }
    if (options.strict) {
        check_strictly(run, tally, survey, failures);
    }
    if (!is_shard) {
        check_floors(tally, options, failures);
    }
    return failures;
}

bool is_loaded(const std::string& required, const RunInfo& run) {
    return engine_meant_by(required, run).has_value();
}

}  // namespace claimgate
