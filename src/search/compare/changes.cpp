#include "search/compare/changes.hpp"

#include <algorithm>
#include <utility>

namespace claimgate::search {
namespace {

std::string outcome_with_reason(Outcome outcome, const std::string& reason) {
    return sformat("{}{}{}", info(outcome).id, reason.empty() ? "" : ": ", reason);
}

std::string gist_with_cause(std::string_view reason) {
    std::string text(gist_of(reason));
    for (const std::string_view line : split(reason, '\n')) {
        if (line.starts_with("consistent with ")) {
            text += sformat("; {}", line.substr(0, line.find(". ")));
        }
    }
    return text;
}

}  // namespace

Changes::Side Changes::side_of(const Record& record) {
    // Claims and expected failures rename an outcome, but do not change what the engine did.
    const Outcome outcome = record.failed_as.value_or(record.outcome);
    State state = State::Works;
    if (record.engine.empty()) {
        state = State::Unloadable;
    } else if (outcome == Outcome::ClaimBroken || outcome == Outcome::ClaimRemoved ||
               outcome == Outcome::Declined) {
        state = State::Declined;
    } else if (outcome == Outcome::SupportUnknown || outcome == Outcome::ErroredBeforeAssert) {
        state = State::Unknown;
    } else if (is_fault_of_engine(outcome)) {
        state = record.support == Support::Unknown ? State::Unknown : State::Failed;
    }
    const bool is_quiet = state == State::Works && record.held == Held::Yes;
    return {state,
            outcome,
            outcome == Outcome::RejectedAsExpected ? std::nullopt : record.cleared,
            record.checks.passes.size(),
            record.rung,
            record.checks.failed_pass,
            record.crashed_or_hung || outcome == Outcome::Crashed || outcome == Outcome::TimedOut,
            record.implementation,
            record.graph_hash,
            is_quiet ? "" : gist_with_cause(record.reason)};
}

// Of a case that fails on both sides. Getting further before it fails is no change for the worse, unless it
// ends in a crash or a hang.
bool Changes::is_a_new_failure(const Side& before, const Side& after) {
    if (after.crashed_or_hung && !before.crashed_or_hung) {
        return true;
    }
    const auto progress = [](const Side& side) { return std::pair(side.rung, side.failed_pass); };
    // A claim renames the outcome of a query.
    const bool is_other_outcome = after.outcome != before.outcome && after.state != State::Unknown;
    return progress(after) < progress(before) || (progress(after) == progress(before) && is_other_outcome);
}

void Changes::add(ChangeKind kind, const Result& result, std::string detail) {
    by_kind_[kind].push_back({result.first, result.second, std::move(detail)});
}

void Changes::pair_engines(const RunInfo& before, const RunInfo& after) {
    const auto earlier = before.archs();
    const auto later = after.archs();
    for (const auto* archs : {&earlier, &later}) {
        has_several_archs_ = has_several_archs_ || std::ranges::any_of(*archs, [&](const auto& engine) {
                                 return archs->count(engine.first) > 1;
                             });
    }
    if (!earlier.empty() && !later.empty() && !has_several_archs_ &&
        std::ranges::none_of(later, [&](const auto& engine) { return earlier.contains(engine.first); })) {
        rivals = {before.plugins.front().engines.front().name, after.plugins.front().engines.front().name};
    }
}

std::optional<Changes::Result> Changes::result_of(const Record& record, std::size_t side) const {
    if (!rivals || record.engine.empty()) {
        return Result{record.key, has_several_archs_ ? sformat("{}@{}", record.engine, record.target.arch)
                                                     : record.engine};
    }
    return record.engine == rivals->at(side) ? std::optional(Result{record.key, rivals->back()})
                                             : std::nullopt;
}

void Changes::add_before(const Record& record) {
    if (const std::optional<Result> result = result_of(record, 0)) {
        before_.insert_or_assign(*result, side_of(record));
    }
}

void Changes::add_after(const Record& record) {
    const std::optional<Result> paired = result_of(record, 1);
    if (!paired) {
        return;
    }
    const Result& result = *paired;
    const Side after = side_of(record);
    const auto before = before_.extract(result);
    if (after.state == State::Unloadable) {
        add(ChangeKind::NotComparable, result, after.reason);
    } else if (before.empty()) {
        add(ChangeKind::NotComparable, result, "only the later run has it");
    } else if (before.mapped().graph_hash != after.graph_hash) {
        add(ChangeKind::NotComparable, result, "the graph itself changed");
    } else {
        ++compared;
        compare(result, before.mapped(), after);
    }
}

void Changes::compare_failures(const Result& result, const Side& before, const Side& after) {
    const std::string now = outcome_with_reason(after.outcome, after.reason);
    ++failing_in_both;
    if (is_a_new_failure(before, after)) {
        add(ChangeKind::FailsDifferently, result, sformat("was {}, is {}", info(before.outcome).id, now));
    } else if (rivals) {
        add(ChangeKind::FailingOnBoth, result, now);
    }
}

void Changes::compare(const Result& result, const Side& before, const Side& after) {
    using enum State;
    const std::string now = outcome_with_reason(after.outcome, after.reason);
    const bool was_supported = before.state == Works || before.state == Failed;
    if (after.state == before.state && (after.state == Failed || after.state == Unknown)) {
        compare_failures(result, before, after);
    } else if (after.state == Failed || (after.state == Unknown && before.state != Unknown)) {
        add(ChangeKind::BecameWrong, result, now);
    } else if (after.state == Declined && was_supported) {
        add(ChangeKind::SupportLost, result, after.reason);
    } else if (after.state == Declined && rivals) {
        add(ChangeKind::DeclinedByBoth, result, after.reason);
    } else if (after.state == Works && !was_supported) {
        add(ChangeKind::SupportGained, result, after.implementation);
    } else if (after.state == Works && before.state == Failed) {
        // It has not been put right if it merely stops short of where it failed.
        const bool is_right = after.cleared > before.cleared || after.outcome == Outcome::RejectedAsExpected;
        add(is_right ? ChangeKind::BecameRight : ChangeKind::CheckedLess, result,
            is_right ? sformat("was {}", info(before.outcome).id) : now);
    } else if (after.state == Works && after.cleared < before.cleared) {
        add(ChangeKind::CheckedLess, result, now);
    } else if (after.state == Works && after.passes < before.passes) {
        add(ChangeKind::CheckedLess, result,
            sformat("verified by {}, not {}", counted(after.passes, "pass", "passes"), before.passes));
    }
    if (!rivals && was_supported && !after.implementation.empty() && after.state != Declined &&
        before.implementation != after.implementation) {
        add(ChangeKind::KernelChanged, result,
            sformat("{} -> {}", before.implementation, after.implementation));
    }
    if (before.state == Works && after.state == Works &&
        std::min(before.cleared, after.cleared) >= Level::Executable) {
        ran_in_both.push_back(result);
        verified_in_both += std::min(before.cleared, after.cleared) == Level::Full ? 1 : 0;
    }
}

void Changes::finish() {
    for (const auto& [result, side] : std::exchange(before_, {})) {
        add(side.state == State::Works ? ChangeKind::CheckedLess : ChangeKind::NotComparable, result,
            "only the earlier run has it");
    }
}

std::uint64_t Changes::worse() const {
    std::uint64_t count = 0;
    for (const auto& [kind, changes] : by_kind_) {
        count += kind <= ChangeKind::TooSlow ? changes.size() : 0;
    }
    return count;
}

}  // namespace claimgate::search
