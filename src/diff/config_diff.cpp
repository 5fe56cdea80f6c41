#include "diff/config_diff.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "numerics/reference.hpp"

namespace claimgate {
namespace {

// An empty list sets no limit.
template <class T>
bool is_no_wider(const std::vector<T>& now, const std::vector<T>& before) {
    const auto was_listed = [&](const T& item) { return std::ranges::find(before, item) != before.end(); };
    return before.empty() || (!now.empty() && std::ranges::all_of(now, was_listed));
}

bool is_on_no_more_targets(const ConfigEntry& now, const ConfigEntry& before) {
    return is_no_wider(now.archs, before.archs) && is_no_wider(now.platforms, before.platforms);
}

bool covers_no_more(const ConfigEntry& now, const ConfigEntry& before) {
    const auto is_covered_anew = [&](Outcome outcome, std::optional<Pass> pass) {
        // Only these two may or may not stand for a crash or a hang.
        const bool may_be_fatal = outcome == Outcome::ErroredBeforeAssert || outcome == Outcome::Unstable;
        return (now.covers(outcome, pass) && !before.covers(outcome, pass)) ||
               (may_be_fatal && now.covers(outcome, pass, true) && !before.covers(outcome, pass, true));
    };
    return std::ranges::none_of(all_outcomes(), [&](const OutcomeInfo& known) {
        const auto in_pass = [&](Pass pass) { return is_covered_anew(known.outcome, pass); };
        return is_covered_anew(known.outcome, std::nullopt) || std::ranges::any_of(now.passes, in_pass);
    });
}

bool forgives_no_more(const ConfigEntry& now, const ConfigEntry& before) {
    return is_no_wider(now.versions, before.versions) &&
           (now.kind != ConfigEntry::Kind::ExpectedFailure || covers_no_more(now, before)) &&
           (!before.until || (now.until && *now.until <= *before.until));
}

bool matches_no_more(const ConfigEntry& now, const ConfigEntry& before) {
    return std::ranges::all_of(now.filters, [&](const std::string& pattern) {
        return std::ranges::any_of(before.filters, [&](const std::string& old) {
            // A `?` would match the other pattern's `*`, which is wider.
            return old == pattern || (old.find('?') == std::string::npos && glob_matches(old, pattern));
        });
    });
}

// Whether or not its cases are claimed, a new expected failure turns a red run green.
bool is_new_expected_failure(const ConfigEntry& entry, const EngineConfig& before) {
    return entry.kind == ConfigEntry::Kind::ExpectedFailure &&
           std::ranges::none_of(before.entries(), [&](const ConfigEntry& old) {
               return old.kind == entry.kind && matches_no_more(entry, old) &&
                      is_on_no_more_targets(entry, old) && forgives_no_more(entry, old);
           });
}

std::set<std::string> descriptions_of(const EngineConfig& config) {
    std::set<std::string> all;
    std::ranges::transform(config.entries(), std::inserter(all, all.end()), &ConfigEntry::describe);
    return all;
}

void compare_entries(const std::string& file, const EngineConfig& before, const EngineConfig& now,
                     std::vector<Change>& changes) {
    const std::set<std::string> old_entries = descriptions_of(before);
    const std::set<std::string> new_entries = descriptions_of(now);
    for (const ConfigEntry& entry : now.entries()) {
        if (!old_entries.contains(entry.describe())) {
            changes.push_back(
                {is_new_expected_failure(entry, before) ? ChangeKind::Expected : ChangeKind::Configured, file,
                 "",
                 sformat("added {}{}", entry.describe(),
                         entry.reason.empty() ? "" : sformat(" ({})", entry.reason))});
        }
    }
    for (const std::string& entry : old_entries) {
        if (!new_entries.contains(entry)) {
            changes.push_back({ChangeKind::Configured, file, "", "removed " + entry});
        }
    }
}

std::set<std::string> file_names_in(const ConfigPair& pair) {
    std::set<std::string> names;
    for (const ConfigFiles* side : {&pair.before, &pair.now}) {
        std::ranges::copy(std::views::keys(side->by_file_name.by_name), std::inserter(names, names.end()));
    }
    return names;
}

}  // namespace

std::vector<Change> ConfigPair::changes() const {
    std::vector<Change> found;
    for (const std::string& name : file_names_in(*this)) {
        const std::string file = name.empty() ? label : sformat("{}/{}", label, name);
        if (now.faults.contains(name)) {
            found.push_back({ChangeKind::Unreadable, file, "", now.faults.at(name)});
            continue;
        }
        if (before.faults.contains(name)) {
            found.push_back({ChangeKind::Unknown, file, "", before.faults.at(name)});
        }
        compare_entries(file, before.by_file_name.of(name), now.by_file_name.of(name), found);
    }
    return found;
}

bool ConfigPair::differs() const {
    // An empty file can hide another, so the names count too.
    return !std::ranges::equal(before.by_file_name.by_name, now.by_file_name.by_name,
                               [](const auto& a, const auto& b) {
                                   return a.first == b.first && a.second.digest() == b.second.digest();
                               });
}

const ConfigEntry* newly_applying(ConfigEntry::Kind kind, const Target& target, const EngineConfig& before,
                                  const Case& was, const EngineConfig& now, const Case& is) {
    for (const ConfigEntry* entry : now.matching(kind, is.test_name)) {
        const auto did_as_much = [&](const ConfigEntry* old) {
            return (old->applies_on(target.arch, target.platform) || is_on_no_more_targets(*entry, *old)) &&
                   forgives_no_more(*entry, *old);
        };
        if (entry->may_apply_on(target) &&
            std::ranges::none_of(before.matching(kind, was.test_name), did_as_much)) {
            return entry;
        }
    }
    return nullptr;
}

std::set<std::string> newly_skipped_passes(const EngineConfig& before, const Case& was,
                                           const EngineConfig& now, const Case& is) {
    std::set<std::string> phrases;
    for (const ConfigEntry* entry : now.pass_skips(is.test_name)) {
        for (const Pass pass : entry->passes) {
            const auto did_as_much = [&](const ConfigEntry* old) {
                return old->passes.contains(pass) && is_on_no_more_targets(*entry, *old) &&
                       forgives_no_more(*entry, *old);
            };
            if (std::ranges::none_of(before.pass_skips(was.test_name), did_as_much)) {
                phrases.insert(
                    sformat("the {} pass is skipped{}", pass_names[pass], entry->describe_scope()));
            }
        }
    }
    return phrases;
}

std::set<std::string> new_allowances(const EngineConfig& before, const Case& was, const EngineConfig& now,
                                     const Case& is) {
    constexpr auto kind = ConfigEntry::Kind::Arithmetic;
    std::set<std::string> phrases;
    for (const ConfigEntry* entry : now.matching(kind, is.test_name)) {
        for (const Allowance allowance : numerics::allowances_that_touch(is.graph, entry->allowances)) {
            const auto did_as_much = [&](const ConfigEntry* old) {
                return old->allowances.contains(allowance) && is_on_no_more_targets(*entry, *old) &&
                       forgives_no_more(*entry, *old);
            };
            if (std::ranges::none_of(before.matching(kind, was.test_name), did_as_much)) {
                phrases.insert(
                    sformat("{} is allowed{}", allowance_names[allowance], entry->describe_scope()));
            }
        }
    }
    return phrases;
}

}  // namespace claimgate
