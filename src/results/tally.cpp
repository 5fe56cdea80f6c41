#include "results/tally.hpp"

#include <algorithm>

#include "results/notes.hpp"

namespace claimgate {
namespace {

bool is_about_a_case(Outcome outcome) {
    return outcome != Outcome::BadSidecar && outcome != Outcome::OrphanedClaim;
}

bool was_declined(const Record& record) {
    using enum Outcome;
    return record.outcome == Declined || record.outcome == ClaimBroken || record.outcome == ClaimRemoved ||
           record.outcome == RejectedAsExpected;
}

bool is_cut_short(const Record& record) {
    return record.claimed && record.held != Held::Yes && !record.fails &&
           record.outcome != Outcome::ExpectedFailure;
}

bool has_note(const Record& record, const notes::Note& note) {
    return std::ranges::count(record.checks.notes, note.phrase) > 0;
}

void count(EngineTally& tally, const Record& record) {
    const auto one_if = [](bool condition) { return condition ? 1 : 0; };
    const bool resolved = record.support != Support::Unknown;
    if (!record.cpu_in_family.empty()) {
        tally.cpus_in_family.insert(record.cpu_in_family);
    }
    tally.is_described = record.is_described;
    tally.resolved += one_if(resolved);
    tally.claims += one_if(record.claimed);
    tally.claims_checked += one_if(record.claimed && resolved);
    tally.claims_held += one_if(record.claimed && record.held == Held::Yes);
    tally.unclaimed_held += one_if(!record.claimed && record.held == Held::Yes);
    if (record.claimed && record.outcome == Outcome::StoppedShort) {
        tally.stopped_at = std::max(tally.stopped_at, record.cleared);
    }
    if (record.outcome == Outcome::ExpectedFailure) {
        tally.claims_expected_to_fail += one_if(record.claimed);
        ++tally.expected_to_fail;
        return;
    }
    tally.full_accepted += one_if(record.level == Level::Full && !record.is_described &&
                                  record.support == Support::Supported && record.held != Held::NotRun &&
                                  !was_declined(record) && record.outcome != Outcome::UnexpectedlyAccepted);
    tally.compared += one_if(!record.checks.oracle.empty());

    if (record.fails) {
        ++tally.failed;
    } else if (was_declined(record)) {
        ++tally.declined;
    } else if (record.cleared) {
        ++tally.reached[static_cast<std::size_t>(*record.cleared)];
    } else {
        ++tally.unknown;
    }
}

}  // namespace

void Tally::count_checks(const Checks& checks) {
    bool has_a_pass_waived = false;
    bool has_an_allowance = false;
    for (const auto* phrases : {&checks.notes, &checks.liberties}) {
        for (const std::string& phrase : *phrases) {
            ++notes[phrase];
            has_an_allowance = has_an_allowance || phrase.starts_with(notes::allowance_prefix);
            has_a_pass_waived =
                has_a_pass_waived || std::ranges::any_of(notes::waivers, [&](std::string_view cause) {
                    return phrase.ends_with(cause);
                });
        }
    }
    with_a_pass_waived += has_a_pass_waived ? 1 : 0;
    with_an_allowance += has_an_allowance ? 1 : 0;
    for (const Pass pass : checks.passes) {
        ++verified_by[pass];
    }
    if (checks.unjudged_elements > 0) {
        unjudged.add(checks.unjudged_elements, checks.compared_elements);
    }
    if (checks.compared_elements < checks.elements) {
        sampled.add(checks.compared_elements, checks.elements);
    }
}

void Tally::Listing::add_if(bool is_of_the_kind, const Record& record) {
    constexpr std::size_t most_kept = 10;
    if (is_of_the_kind && ++count <= most_kept) {
        first.push_back(record);
    }
}

void Tally::add(const Record& record) {
    ++records;
    failures += record.fails ? 1 : 0;
    ++(record.fails ? failing : not_failing)[record.outcome];
    count_checks(record.checks);
    if (is_about_a_case(record.outcome) && record.key != last_case_) {
        last_case_ = record.key;
        ++cases;
        if (const auto tier = tier_of(record.key)) {
            ++cases_by_tier[*tier];
        }
    }
    cut_short.add_if(is_cut_short(record), record);
    if (!record.fails) {
        using enum Outcome;
        failed_queries.add_if(record.outcome == SupportUnknown || record.outcome == ErroredBeforeAssert,
                              record);
        without_stored_data.add_if(
            record.outcome == GoldenNotPulled || has_note(record, notes::reference_stood_in), record);
        with_ignored_data.add_if(has_note(record, notes::stored_data_ignored), record);
        with_unknown_form.add_if(has_note(record, notes::unknown_native_form), record);
    }
    if (!record.engine.empty()) {
        count(tally_for(record), record);
    }
}

std::uint64_t Tally::total(std::uint64_t EngineTally::* count) const {
    std::uint64_t sum = 0;
    for (const EngineTally& engine : engines) {
        sum += engine.*count;
    }
    return sum;
}

EngineTally& Tally::tally_for(const Record& record) {
    for (EngineTally& known : engines) {
        if (known.engine == record.engine && known.target == record.target) {
            return known;
        }
    }
    return engines.emplace_back(EngineTally{record.engine, record.target});
}

}  // namespace claimgate
