#pragma once

#include <string>

#include "base/spelling.hpp"

namespace claimgate {

// A report lists them in this order.
enum class ChangeKind {
    // The contract got weaker.
    Lost,
    Deleted,
    Lowered,
    Deferred,
    Edited,
    Relaxed,
    Skipped,
    Excused,
    Expected,
    Reconfigured,
    Unreadable,
    // It got stronger, or changed in a way that is known to be harmless.
    Gained,
    Raised,
    Moved,
    Configured,
    // The base does not load, so there is nothing to compare with.
    Unknown,
};
inline constexpr auto change_kinds = spell<ChangeKind>(
    "change", "lost", "deleted", "lowered", "deferred", "edited", "relaxed", "skipped", "excused", "expected",
    "reconfigured", "unreadable", "gained", "raised", "moved", "configured", "unknown");

constexpr bool weakens(ChangeKind kind) {
    return kind < ChangeKind::Gained;
}

struct Change {
    ChangeKind kind;
    std::string subject;  // A bundle's key, or the name of a configuration file.
    std::string id;       // Empty but for a case of a sweep.
    std::string detail;
    std::uint64_t count = 1;  // Of claims, for Lost, Gained, Skipped and Excused.
    bool is_accepted = false;
    std::string uses;               // A line for each model that has the case.
    bool is_told_by_model = false;  // A gain on a case that is new to a model, whose own lines say more.

    // "lost quick/Conv#a: ENGINE on gfx942/linux".
    std::string describe() const { return sformat("{} {}: {}", change_kinds[kind], key(), detail); }
    std::string key() const { return id.empty() ? subject : sformat("{}#{}", subject, id); }
};

}  // namespace claimgate
