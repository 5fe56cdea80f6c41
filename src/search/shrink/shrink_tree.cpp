#include "search/shrink/shrink_tree.hpp"

#include <algorithm>

#include "gate/gate.hpp"
#include "programs/user_files.hpp"
#include "search/shrink/excerpts.hpp"

namespace claimgate::search {
namespace {

// A hang costs this much in each trial that shows it. The result is tried again under the whole time-out.
constexpr std::chrono::duration<double> time_for_a_trial{3};

Shrunk shrink_a_hang(const Trials& trials, const Specimen& specimen, const Record& failure) {
    Plugin& plugin = *trials.fleet.engines()[trials.engine].plugin;
    const std::chrono::duration<double> timeout(trials.fleet.options().timeout_seconds);
    plugin.set_timeout(std::min(timeout, time_for_a_trial));
    Shrunk shrunk = Shrinker(trials, specimen, failure).finish();
    plugin.set_timeout(timeout);
    const std::optional<Record> in_full =
        timeout > time_for_a_trial ? trials.run(shrunk.specimen) : shrunk.record;
    if (!in_full || !fails_alike(failure, *in_full)) {
        throw CannotShrink(sformat(
            "it is slow, and does not hang: a smaller graph that takes over {} s ends within --timeout",
            time_for_a_trial.count()));
    }
    shrunk.record = *in_full;
    return shrunk;
}

}  // namespace

std::vector<Record> find_failures(const Discovery& tree, const Fleet& fleet, const GateOptions& options) {
    std::vector<Record> failures;
    std::vector<Record> declines;
    const auto is_sibling = [&](const Record& record) {
        return fleet.options().engine && !record.engine.empty() && record.engine != fleet.options().engine;
    };
    run_gate(
        tree, fleet, options, {[&](const Record& record) {
            if (!is_sibling(record) && (record.fails || record.failed_as || can_be_shrunk(record.outcome))) {
                failures.push_back(record);
            } else if (!is_sibling(record) && record.outcome == Outcome::Declined) {
                declines.push_back(record);
            }
        }});
    return failures.empty() ? declines : failures;
}

Shrunk shrink_failure(const Record& failure, const Discovery& tree, const Fleet& fleet,
                      const GateOptions& options) {
    const Outcome outcome = failure.failed_as.value_or(failure.outcome);
    if (!can_be_shrunk(outcome) && outcome != Outcome::Declined) {
        throw CannotShrink(
            sformat("{}, which no smaller graph would show better\n{}", info(outcome).label, failure.reason));
    }
    const auto bundle = std::ranges::find(tree.bundles, failure.key,
                                          [&](const Bundle& each) { return each.key_of(failure.case_id); });
    const OpenBundle open(*bundle);
    const Case subject = open.load(*open.find(failure.case_id));
    const auto engine =
        std::ranges::find(fleet.engines(), failure.engine, [](const Engine& each) { return each.info.name; });
    const Trials trials{fleet, options, static_cast<std::size_t>(engine - fleet.engines().begin())};

    Specimen specimen = Specimen::of(subject);
    if (!programs::user_files_of(subject).empty()) {
        try {
            specimen = Excerpts(specimen, subject, options.verification.python).whole();
        } catch (const Interrupted&) {
            throw;
        } catch (const Error& error) {
            throw CannotShrink(error.what());
        }
    }
    if (outcome == Outcome::TimedOut) {
        return shrink_a_hang(trials, specimen, failure);
    }
    // The record of a case with no claim, no stored data and no expected failure.
    const auto fails_in_memory = [&] {
        const std::optional<Record> record = trials.run(specimen);
        return record && would_fail(*record) && record->rung == failure.rung ? record : std::nullopt;
    };
    std::optional<Record> record = fails_in_memory();
    if (!record) {
        specimen.list_stored_inputs(subject, false);
        record = fails_in_memory();
    }
    if (!record) {
        throw CannotShrink(
            "it does not fail again by itself. It may need its golden data or real weights, or a race: try "
            "--repeat");
    }
    return record->outcome == Outcome::TimedOut ? shrink_a_hang(trials, specimen, *record)
                                                : Shrinker(trials, specimen, *record).finish();
}

}  // namespace claimgate::search
