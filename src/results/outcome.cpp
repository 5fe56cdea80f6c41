#include "results/outcome.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"

namespace claimgate {
namespace {

using enum Outcome;
using enum Standing;

constexpr auto table = std::to_array<OutcomeInfo>({
    {Held, "held", Checked, "claimed, and held at its level"},
    {Passed, "passed", Checked, "passed, in a bundle with no claims"},
    {UnclaimedSupport, "unclaimed-support", Checked, "supported, but not claimed"},
    {RejectedAsExpected, "rejected-as-expected", Checked, "an invalid graph was rejected"},

    {Declined, "declined", NotChecked, "declined, and not claimed"},
    {Skipped, "skipped", NotChecked, "accepted, then skipped on request"},
    {StoppedShort, "stopped-short", NotChecked, "accepted, but not taken to its level"},
    {SupportUnknown, "support-unknown", NotChecked, "the query failed; not claimed"},
    {NoGoldenData, "no-golden-data", NotChecked, "built, but has no golden data to compare with"},
    {WeakComparison, "weak-comparison", NotChecked, "matched, but so would many a wrong answer"},
    {ClaimRemoved, "claim-removed", NotChecked, "declined, and its claim is to be removed"},
    {ExpectedFailure, "expected-failure", NotChecked, "failed, as the configuration says it does"},

    {ClaimBroken, "claim-broken", Failure, "claimed, but now declined"},
    {ErroredBeforeAssert, "errored-before-assert", Failure,
     "claimed or to be rejected, but the query failed"},
    {BuildFailed, "build-failed", Failure, "accepted, but no plan could be built"},
    {ExecutionFailed, "execution-failed", Failure, "built, but did not run"},
    {Mismatch, "mismatch", Failure, "ran, but the numbers are wrong"},
    {StrayWrite, "stray-write", Failure, "wrote outside its outputs"},
    {Crashed, "crashed", Failure, "the engine ended its process"},
    {TimedOut, "timed-out", Failure, "the engine did not answer in time"},
    {Unstable, "unstable", Failure, "failed after other cases, but not alone"},
    {NoOracle, "no-oracle", Failure, "built, but there is nothing to compare with"},
    {GoldenNotPulled, "golden-not-pulled", Failure, "built, but its golden data is not on this machine"},
    {BadGoldenData, "bad-golden-data", Failure, "its golden files are unusable"},
    {TooLarge, "too-large", Failure, "too large to check in this machine's memory"},
    {ReferenceFailed, "reference-failed", Failure, "built, but the reference failed"},
    {UnexpectedlyAccepted, "unexpectedly-accepted", Failure, "an invalid graph was accepted"},
    {UnexpectedPass, "unexpected-pass", Failure, "expected to fail, but passed: the bug is fixed"},

    {BadCase, "bad-case", Failure, "the case does not load"},
    {BadSidecar, "bad-sidecar", Failure, "the sidecar does not load"},
    {OrphanedClaim, "orphaned-claim", Failure, "claimed, but the case is gone"},

    {EmptyQuery, "empty-query", Failure, "no engine answered any query"},
    {NothingVerified, "nothing-verified", Failure, "an engine accepted full cases, but none was compared"},
    {NoClaimsChecked, "no-claims-checked", Failure, "claims were required, but none was checked"},
    {EngineNotChecked, "engine-not-checked", Failure, "no claim of a required engine held"},
    {ClaimNotHeld, "claim-not-held", Failure, "--strict, and a claim was not taken to its level"},
    {QueryFailed, "query-failed", Failure, "--strict or writing claims, and a query ended in an error"},
    {CheckedLess, "checked-less", Failure, "--strict, and a part of a case was missing or not understood"},
    {StrictWarning, "strict-warning", Failure, "--strict, and there was a warning"},
    {TooFewCases, "too-few-cases", Failure, "a tier has fewer cases than its floor"},
    {IncompleteResults, "incomplete-results", Failure, "the results do not add up to one whole run"},
    {WriteFailed, "write-failed", Failure, "claims could not be written"},
});

static_assert(table.size() == static_cast<std::size_t>(WriteFailed) + 1 &&
              std::ranges::is_sorted(table, {}, &OutcomeInfo::outcome));

}  // namespace

std::string OutcomeInfo::runbook_link() const {
    return sformat("docs/support-claims-failures.md#{}", id);
}

std::span<const OutcomeInfo> all_outcomes() {
    return table;
}

const OutcomeInfo& info(Outcome outcome) {
    return table[static_cast<std::size_t>(outcome)];
}

bool is_fault_of_engine(Outcome outcome) {
    return can_be_shrunk(outcome) || outcome == Unstable || outcome == UnexpectedlyAccepted;
}

bool can_be_shrunk(Outcome outcome) {
    return (outcome >= ClaimBroken && outcome < Unstable) || outcome == SupportUnknown;
}

std::optional<Outcome> find_outcome(std::string_view id) {
    const auto* found = std::ranges::find(table, id, &OutcomeInfo::id);
    return found != table.end() ? std::optional(found->outcome) : std::nullopt;
}

}  // namespace claimgate
