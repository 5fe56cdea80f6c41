#include "catalog/selection.hpp"

#include <algorithm>
#include <ranges>

#include "base/hash.hpp"

namespace claimgate {
namespace {

std::vector<std::string> patterns_in(std::string_view list) {
    std::vector<std::string> patterns;
    for (const std::string_view pattern : split(list, ':')) {
        if (!pattern.empty()) {
            patterns.emplace_back(pattern);
        }
    }
    return patterns;
}

const auto& cases_of_model(const Bundle& bundle, const std::string& model) {
    static const ModelIndex none;
    return (bundle.models->contains(model) ? bundle.models->at(model) : none).cases;
}

}  // namespace

// Test names have one dot, so a pattern's dot must meet it. With no dot, a wildcard has to.
bool may_match_in_suite(std::string_view pattern, const std::string& suite) {
    if (const std::size_t dot = pattern.find('.'); dot != std::string_view::npos) {
        return glob_matches(pattern.substr(0, dot), suite);
    }
    const std::size_t wildcard = pattern.find_first_of("*?");
    return wildcard != std::string_view::npos && suite.starts_with(pattern.substr(0, wildcard));
}

std::optional<Tier> tier_of(std::string_view key) {
    return tiers.find(key.substr(0, key.find_first_of("/#")));
}

NameFilter::NameFilter(std::string text) : text_(std::move(text)) {
    const std::size_t dash = text_.find('-');
    wanted_ = patterns_in(std::string_view(text_).substr(0, dash));
    if (dash != std::string::npos) {
        unwanted_ = patterns_in(std::string_view(text_).substr(dash + 1));
    }
}

bool NameFilter::matches(std::string_view test_name) const {
    const auto hit = [&](const std::string& pattern) { return glob_matches(pattern, test_name); };
    return (wanted_.empty() || std::ranges::any_of(wanted_, hit)) && std::ranges::none_of(unwanted_, hit);
}

bool NameFilter::may_match_suite(const std::string& suite) const {
    const auto may_hit = [&](const std::string& pattern) { return may_match_in_suite(pattern, suite); };
    const auto hits_all = [&](const std::string& pattern) {
        return pattern.ends_with('*') && glob_matches(pattern, suite + '.');
    };
    return (wanted_.empty() || std::ranges::any_of(wanted_, may_hit)) &&
           std::ranges::none_of(unwanted_, hits_all);
}

bool Shard::holds(std::string_view key) const {
    if (count == 1) {
        return true;
    }
    // FNV's low bits follow the key's letters too closely, so the halves are mixed first.
    const std::uint64_t hash = fnv1a(key);
    const std::uint64_t mixed = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15 >> 32;
    return static_cast<std::int64_t>(mixed) % count == number - 1;
}

bool Selection::may_include(const Bundle& bundle) const {
    const std::optional<Tier> own = tier_of(bundle.path);
    if (!model.empty()) {
        const auto& cases = cases_of_model(bundle, model);
        const auto first = cases.lower_bound(bundle.key);
        if (first == cases.end() || !first->first.starts_with(bundle.key)) {
            return false;
        }
    }
    return (!tier || (own && *own <= *tier)) && filter.may_match_suite(bundle.suite);
}

bool Selection::includes(const Bundle& bundle, std::string_view case_id) const {
    return filter.matches(bundle.test_name_of(case_id)) &&
           (model.empty() || cases_of_model(bundle, model).contains(bundle.key_of(case_id)));
}

void Selection::check_model(const Models& models) const {
    if (!model.empty() && !models.contains(model)) {
        const auto names = std::views::keys(models);
        throw Error(
            "--model: " +
            (models.empty()
                 ? "the tree has no models; `claimgate sync` adds those of a manifest"
                 : unknown_word("model", model, std::vector<std::string_view>(names.begin(), names.end()))));
    }
}

}  // namespace claimgate
