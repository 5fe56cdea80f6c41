#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace claimgate {

enum class Outcome {
    // Of one case on one engine.
    Held,
    Passed,
    UnclaimedSupport,
    RejectedAsExpected,
    Declined,
    Skipped,
    StoppedShort,
    SupportUnknown,
    NoGoldenData,
    WeakComparison,
    ClaimRemoved,
    ExpectedFailure,
    ClaimBroken,
    ErroredBeforeAssert,
    BuildFailed,
    ExecutionFailed,
    Mismatch,
    StrayWrite,
    Crashed,
    TimedOut,
    Unstable,
    NoOracle,
    GoldenNotPulled,
    BadGoldenData,
    TooLarge,
    ReferenceFailed,
    UnexpectedlyAccepted,
    UnexpectedPass,
    // Of a case or a bundle, whatever the engine.
    BadCase,
    BadSidecar,
    OrphanedClaim,
    // Of a whole run.
    EmptyQuery,
    NothingVerified,
    NoClaimsChecked,
    EngineNotChecked,
    ClaimNotHeld,
    QueryFailed,
    CheckedLess,
    StrictWarning,
    TooFewCases,
    IncompleteResults,
    WriteFailed,
};

enum class Standing {
    Checked,     // The case got all that its level asks for.
    NotChecked,  // It got less, and that is no failure.
    Failure,     // The run fails, unless a flag or the verification mode forgives it.
};

// The one list of outcomes, which every output reads.
struct OutcomeInfo {
    Outcome outcome;
    std::string_view id;  // Also its anchor in the runbook.
    Standing standing;
    std::string_view label;

    // "docs/support-claims-failures.md#claim-broken".
    std::string runbook_link() const;
};

std::span<const OutcomeInfo> all_outcomes();
const OutcomeInfo& info(Outcome outcome);
std::optional<Outcome> find_outcome(std::string_view id);

// Whether the engine went wrong, and not the tree or the machine.
bool is_fault_of_engine(Outcome outcome);
// Whether it is such a failure, which a valid graph shows by itself.
bool can_be_shrunk(Outcome outcome);

}  // namespace claimgate
