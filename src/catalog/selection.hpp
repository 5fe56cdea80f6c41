#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/spelling.hpp"
#include "catalog/bundle.hpp"

namespace claimgate {

// The top folders of a tree. Each tier includes those before it.
enum class Tier { Quick, Standard, Comprehensive, Full };
inline constexpr auto tiers = spell<Tier>("tier", "quick", "standard", "comprehensive", "full");

// Takes a key or a path in a tree. Gives nothing outside the four tier folders.
std::optional<Tier> tier_of(std::string_view key);

// False only if the glob can match no test name in the suite.
bool may_match_in_suite(std::string_view pattern, const std::string& suite);

// GoogleTest's filter on test names: globs joined by `:`, and after a `-` those to leave out.
class NameFilter {
public:
    NameFilter() = default;
    explicit NameFilter(std::string text);

    const std::string& text() const { return text_; }
    const std::vector<std::string>& wanted() const { return wanted_; }

    bool matches(std::string_view test_name) const;
    // False only if no test name in the suite can match.
    bool may_match_suite(const std::string& suite) const;

private:
    std::string text_;
    std::vector<std::string> wanted_;
    std::vector<std::string> unwanted_;
};

struct Shard {
    std::int64_t number = 1;  // From 1.
    std::int64_t count = 1;

    // The same on every platform and in every release, since shards may run on different machines.
    bool holds(std::string_view key) const;
    std::string describe() const { return sformat("{}/{}", number, count); }
};

// Which cases of a tree a command is about.
struct Selection {
    NameFilter filter;
    std::optional<Tier> tier;
    Shard shard;
    std::string model;  // Empty for all cases.

    // Decided without reading the bundle.
    bool may_include(const Bundle& bundle) const;
    // Applies the filter and the model, but not the shard.
    bool includes(const Bundle& bundle, std::string_view case_id) const;
    bool leaves_out_cases() const { return !filter.text().empty() || !model.empty(); }
    // Throws an Error if the model is none of these.
    void check_model(const Models& models) const;
};

}  // namespace claimgate
