#include "config/unused_entries.hpp"

#include <algorithm>
#include <set>

#include "catalog/case.hpp"
#include "catalog/selection.hpp"

namespace claimgate {
namespace {

// Each takes a search of every name in the tree.
constexpr std::size_t most_suggestions = 10;

// Nothing if the bundle does not load, which is reported elsewhere.
std::optional<std::vector<std::string>> test_names_of(const Bundle& bundle) {
    if (!bundle.is_sweep()) {
        return std::vector{bundle.test_name_of("")};
    }
    try {
        const OpenBundle open(bundle);
        std::vector<std::string> names;
        for (const CaseEntry& entry : open.entries()) {
            names.push_back(bundle.test_name_of(entry.id));
        }
        return names;
    } catch (const Error&) {
        return std::nullopt;
    }
}

void drop_those_used_by(const Bundle& bundle, const EngineConfig& config,
                        std::set<const ConfigEntry*>& entries) {
    const auto may_be_used = [&](const ConfigEntry* entry) {
        return std::ranges::any_of(entry->filters, [&](const std::string& pattern) {
            return may_match_in_suite(pattern, bundle.suite);
        });
    };
    // With more entries left, it is quicker to read the bundle than to ask them all whether it matters.
    constexpr std::size_t few = 64;
    if (entries.size() <= few && std::ranges::none_of(entries, may_be_used)) {
        return;
    }
    const auto names = test_names_of(bundle);
    if (!names) {
        std::erase_if(entries, may_be_used);
        return;
    }
    for (const std::string& name : *names) {
        for (std::size_t kind = 0; kind < entry_kinds.words.size(); ++kind) {
            for (const ConfigEntry* entry : config.matching(static_cast<ConfigEntry::Kind>(kind), name)) {
                entries.erase(entry);
            }
        }
    }
}

// Finds the pattern that was probably meant, from the tree's test names and their parts.
class Speller {
public:
    explicit Speller(std::span<const Bundle> bundles) {
        for (const Bundle& bundle : bundles) {
            owned_words_.insert(bundle.suite);
            for (const std::string_view folder : split(bundle.path, '/')) {
                owned_words_.insert(as_identifier(folder));
            }
            for (std::string& name : test_names_of(bundle).value_or(std::vector<std::string>())) {
                owned_words_.insert(name.substr(name.find('.') + 1));
                names_.push_back(std::move(name));
            }
        }
        words_.assign(owned_words_.begin(), owned_words_.end());
    }

    std::optional<std::string> correction_of(std::string_view pattern) const {
        // A key or a path may have been written for a test name.
        std::string spelled(pattern);
        std::ranges::replace(spelled, '/', '_');
        std::ranges::replace(spelled, '#', '.');
        for (const std::string& guess : {spelled, with_nearest_words(spelled)}) {
            for (const std::string& candidate : {guess, guess + ".*", '*' + guess + '*'}) {
                if (std::ranges::any_of(
                        names_, [&](const std::string& name) { return glob_matches(candidate, name); })) {
                    return candidate;
                }
            }
        }
        return std::nullopt;
    }

private:
    std::string with_nearest_words(std::string_view pattern) const {
        std::string corrected;
        while (!pattern.empty()) {
            const std::string_view word = pattern.substr(0, pattern.find_first_of("*?."));
            corrected += nearest_word(word, words_).value_or(word);
            corrected += pattern.substr(word.size(), 1);
            pattern.remove_prefix(std::min(word.size() + 1, pattern.size()));
        }
        return corrected;
    }

    std::vector<std::string> names_;
    std::set<std::string> owned_words_;
    std::vector<std::string_view> words_;
};

}  // namespace

std::vector<Error> unused_entries(const EngineConfig& config, std::span<const Bundle> bundles) {
    std::set<const ConfigEntry*> entries;
    for (const ConfigEntry& entry : config.entries()) {
        entries.insert(&entry);
    }
    for (std::size_t i = 0; i < bundles.size() && !entries.empty(); ++i) {
        drop_those_used_by(bundles[i], config, entries);
    }
    const Speller speller(entries.empty() ? bundles.first(0) : bundles);
    std::vector<Error> warnings;
    for (const ConfigEntry* entry : entries) {
        const auto meant =
            warnings.size() < most_suggestions ? speller.correction_of(entry->filters.front()) : std::nullopt;
        warnings.emplace_back(entry->place, sformat("this {} entry matches no case: \"{}\"{}",
                                                    entry_kinds[entry->kind], join(entry->filters, "\", \""),
                                                    meant ? sformat("; did you mean \"{}\"?", *meant) : ""));
    }
    return warnings;
}

}  // namespace claimgate
