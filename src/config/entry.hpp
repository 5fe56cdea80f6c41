#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "catalog/metadata.hpp"
#include "claims/claims.hpp"
#include "results/outcome.hpp"
#include "results/plugin_info.hpp"
#include "tensor/allowance.hpp"
#include "tensor/tensor.hpp"

namespace claimgate {

struct Validator {
    enum class Kind { Allclose, AllcloseMatchingInfinities, Rms };
    Kind kind = Kind::Allclose;
    double rms_threshold = 0;
    // These replace the tolerance that would otherwise apply.
    std::optional<double> atol, rtol;

    bool operator==(const Validator&) const = default;
};
inline constexpr auto validator_kinds =
    spell<Validator::Kind>("validator", "allclose", "allclose_matching_infinities", "rms");

// One `[[table]]` of an engine's configuration. Each kind uses only some members, and an empty list sets
// no limit.
struct ConfigEntry {
    enum class Kind { Skip, ExpectedFailure, Tolerance, Validator, ExactPassSkip, PassSkip, Arithmetic };
    using Words = std::vector<std::string>;

    Kind kind = Kind::Skip;
    Place place;
    std::string reason;
    Words filters;
    Words archs;  // Parts of the raw arch, as in hipDNN's harness.
    std::vector<Platform> platforms;
    Words versions;
    std::vector<Outcome> outcomes;
    std::optional<std::chrono::year_month_day> until;  // The last day on which it applies, in UTC.
    Words tensors;
    Passes passes;
    Allowances allowances;
    FixedTolerance tolerance;
    Validator validator;

    bool applies_on(std::string_view raw_arch, Platform platform) const;
    // A claim names the arch without the features that a device adds after a colon, which can be any text.
    bool may_apply_on(const Target& target) const;
    bool applies_to(const Tensor& tensor) const;
    // Compares the engine's arch and version.
    bool applies_to(const EngineInfo& engine, Platform platform) const;
    // Of an expected failure. A crash or a hang is covered only by an outcome that the entry lists.
    bool covers(Outcome outcome, std::optional<Pass> failed_pass, bool crashed_or_hung = false) const;
    bool has_expired() const;

    // All that it does, on one line. Entries that do the same read the same.
    std::string describe() const;
    // Its archs, platforms and versions, as "; archs gfx90a". Empty if it applies everywhere.
    std::string describe_scope() const;
    // "the expected_failures entry at FILE:3".
    std::string where() const;
};

inline constexpr auto entry_kinds =
    spell<ConfigEntry::Kind>("table", "test_skips", "expected_failures", "tolerance_overrides",
                             "validator_overrides", "exact_pass_skips", "pass_skips", "arithmetic");

// "2027-01-31".
std::string iso_date(std::chrono::year_month_day date);

}  // namespace claimgate
