#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "base/spelling.hpp"

namespace claimgate {

enum class Platform { Linux, Windows, Macos };
// Where claimgate runs, and where the format of a sidecar lets a claim be.
inline constexpr auto platforms = spell<Platform>("platform", "linux", "windows", "macos");
inline constexpr auto claim_platforms = spell<Platform>("platform", "linux", "windows");

constexpr bool can_have_claims(Platform platform) {
    return claim_platforms.find(platforms[platform]).has_value();
}

// Explains why this platform cannot have claims.
inline std::string why_no_claims(Platform platform) {
    return sformat("a claim can be for {}, but not for {}", join(claim_platforms.words, " or "),
                   platforms[platform]);
}

// Where an engine runs.
struct Target {
    std::string arch;
    Platform platform = Platform::Linux;

    std::strong_ordering operator<=>(const Target&) const = default;
    // "gfx942/linux".
    std::string describe() const { return sformat("{}/{}", arch, platforms[platform]); }
};

// One claim: this engine supports this case on this target.
struct Cell {
    std::string case_id;  // Empty for a single graph.
    std::string engine;
    Target target;

    std::strong_ordering operator<=>(const Cell&) const = default;
};

// The claims of one bundle, as a set of cells, however its sidecar groups them.
class Claims {
public:
    using Footprint = std::vector<Target>;  // Sorted, and never empty.
    using ByCase = std::map<std::string, Footprint, std::less<>>;
    using ByEngine = std::map<std::string, ByCase, std::less<>>;

    // Both say whether anything changed.
    bool add(const Cell& cell);
    bool remove(const Cell& cell);

    bool contains(std::string_view case_id, std::string_view engine, const Target& target) const;
    // Whether any engine has a claim on the case, on any target.
    bool mentions(std::string_view case_id) const;

    bool empty() const { return by_engine_.empty(); }
    const ByEngine& by_engine() const { return by_engine_; }
    // The cells, sorted.
    std::vector<Cell> cells() const;
    // The cells of one case, sorted, with the case id left empty.
    std::vector<Cell> cells_of(std::string_view case_id) const;

    bool operator==(const Claims&) const = default;

private:
    ByEngine by_engine_;
};

}  // namespace claimgate
