#include "gate/expected_failures.hpp"

#include <algorithm>

namespace claimgate {
namespace {

// A case that --allow counts as held was never compared, so it shows no fix. Nor does one on which the
// entry's passes did not run.
bool shows_a_fix(const Record& record, const ConfigEntry& entry) {
    const auto has_verified = [&](Pass pass) { return record.checks.passes.contains(pass); };
    // A described device shows the fix of a failure only if that could not have come from a run.
    const auto needs_no_run = [](Outcome outcome) {
        return outcome == Outcome::ClaimBroken || outcome == Outcome::BuildFailed ||
               outcome == Outcome::SupportUnknown || outcome == Outcome::ErroredBeforeAssert;
    };
    if (record.is_described && record.level > Level::Buildable &&
        (entry.outcomes.empty() || !std::ranges::all_of(entry.outcomes, needs_no_run))) {
        return false;
    }
    return info(record.outcome).standing == Standing::Checked &&
           (record.held == Held::Yes || record.outcome == Outcome::RejectedAsExpected) &&
           (entry.passes.empty() || std::ranges::any_of(entry.passes, has_verified));
}

// "mismatch in the exact pass".
std::string describe_failure(Outcome outcome, const Record& record) {
    const bool is_renamed =
        record.crashed_or_hung && outcome != Outcome::Crashed && outcome != Outcome::TimedOut;
    const std::optional<Pass>& pass = record.checks.failed_pass;
    return sformat("{}{}{}", info(outcome).id, is_renamed ? " by a crash or a hang" : "",
                   pass ? sformat(" in the {} pass", pass_names[*pass]) : "");
}

void add_line(std::string& text, const std::string& line) {
    text += (text.empty() ? "" : "\n") + line;
}

}  // namespace

void apply_expected_failures(Record& record, const Engine& engine, const EngineConfig& config) {
    // A known bug keeps its claim, even under --allow-removals.
    const Outcome outcome = record.outcome == Outcome::ClaimRemoved ? Outcome::ClaimBroken : record.outcome;
    std::string near_misses;
    for (const ConfigEntry* entry : config.matching(ConfigEntry::Kind::ExpectedFailure, record.test_name)) {
        if (!entry->applies_to(engine.info, engine.target.platform)) {
            continue;
        }
        if (entry->has_expired()) {
            add_line(near_misses, sformat("{} ended on {}", entry->where(), iso_date(*entry->until)));
        } else if (shows_a_fix(record, *entry)) {
            record.outcome = Outcome::UnexpectedPass;
            record.fails = true;
            record.reason = sformat("delete {}, or narrow it to what still fails\nit says: {}",
                                    entry->where(), entry->reason);
            return;
        } else if (entry->covers(outcome, record.checks.failed_pass, record.crashed_or_hung)) {
            record.outcome = Outcome::ExpectedFailure;
            record.failed_as = outcome;
            record.fails = false;
            record.reason =
                trim(sformat("{}, as expected: {}\n{}", info(outcome).id, entry->reason, record.reason));
            record.output.clear();
            return;
        } else {
            add_line(near_misses,
                     sformat("{} does not cover {}", entry->where(), describe_failure(outcome, record)));
        }
    }
    if (record.fails && !near_misses.empty()) {
        add_line(record.reason, near_misses);
    }
}

}  // namespace claimgate
