#include "diff/case_diff.hpp"

#include <algorithm>
#include <set>

#include "diff/json_difference.hpp"
#include "diff/relaxations.hpp"

namespace claimgate {
namespace {

std::vector<std::string> relaxations_in_configs(std::span<const ConfigPair> configs,
                                                const std::vector<Cell>& kept, const Case& was,
                                                const Case& is) {
    std::vector<std::string> found;
    std::set<std::string> engines;
    std::ranges::transform(kept, std::inserter(engines, engines.end()), &Cell::engine);
    for (const ConfigPair& config : configs) {
        for (const std::string& engine : engines) {
            for (const std::string& phrase :
                 relaxations_in_config(config.before.of(engine), was, config.now.of(engine), is)) {
                found.push_back(sformat("for {}, {}", engine, phrase));
            }
        }
    }
    return found;
}

}  // namespace

std::string describe_cells(std::span<const Cell> cells) {
    std::string words;
    for (std::size_t i = 0; i < cells.size(); ++i) {
        const bool starts_engine = i == 0 || cells[i].engine != cells[i - 1].engine;
        words += starts_engine ? sformat("{}{} on ", i == 0 ? "" : "; ", cells[i].engine) : ", ";
        words += cells[i].target.describe();
    }
    return words;
}

void CaseDiff::note(ChangeKind kind, std::string detail, std::uint64_t count) {
    changes_.push_back({kind, bundle_key_, std::string(id_), std::move(detail), count});
}

std::vector<Cell> CaseDiff::compare_claims(const std::vector<Cell>& before, const std::vector<Cell>& now) {
    const auto note_surplus = [&](ChangeKind kind, const std::vector<Cell>& ours,
                                  const std::vector<Cell>& theirs) {
        std::vector<Cell> surplus;
        std::ranges::set_difference(ours, theirs, std::back_inserter(surplus));
        if (!surplus.empty()) {
            note(kind, describe_cells(surplus), surplus.size());
        }
    };
    note_surplus(ChangeKind::Lost, before, now);
    note_surplus(ChangeKind::Gained, now, before);
    std::vector<Cell> kept;
    std::ranges::set_intersection(before, now, std::back_inserter(kept));
    return kept;
}

std::optional<Case> CaseDiff::load(const Loader& loader, ChangeKind if_it_fails) {
    try {
        return loader();
    } catch (const Error& error) {
        note(if_it_fails, error.what());
        return std::nullopt;
    }
}

void CaseDiff::compare_entries(ConfigEntry::Kind kind, const ConfigPair& config,
                               const std::vector<Cell>& kept, const Case& was, const Case& is) {
    std::vector<Cell> affected;
    std::set<std::string> reasons;
    for (const Cell& cell : kept) {
        if (const ConfigEntry* entry = newly_applying(kind, cell.target, config.before.of(cell.engine), was,
                                                      config.now.of(cell.engine), is)) {
            affected.push_back(cell);
            reasons.insert(entry->reason);
        }
    }
    if (!affected.empty()) {
        note(kind == ConfigEntry::Kind::Skip ? ChangeKind::Skipped : ChangeKind::Excused,
             sformat("{} ({})", describe_cells(affected), join(reasons, "; ")), affected.size());
    }
}

void CaseDiff::compare_cases(const Base& base, std::span<const ConfigPair> configs,
                             const std::vector<Cell>& kept, const Loader& load_before,
                             const Loader& load_now) {
    const std::optional<Case> was = load(load_before, ChangeKind::Unknown);
    const std::optional<Case> is = load(load_now, ChangeKind::Unreadable);
    if (!was || !is) {
        return;
    }
    const Level old_level = was->metadata.level();
    const Level level = is->metadata.level();
    if (level != old_level) {
        note(level < old_level ? ChangeKind::Lowered : ChangeKind::Raised,
             sformat("from {} to {}", levels[old_level], levels[level]));
    }
    if (const auto difference = describe_difference(was->source, is->source, "")) {
        note(ChangeKind::Edited, *difference);
    }
    std::vector<std::string> relaxations = relaxations_in_metadata(*was, *is);
    if (std::min(old_level, level) >= Level::Executable) {
        std::ranges::move(relaxations_in_golden_data(base, *was, *is), std::back_inserter(relaxations));
    }
    if (std::min(old_level, level) == Level::Full) {
        std::ranges::move(relaxations_in_configs(configs, kept, *was, *is), std::back_inserter(relaxations));
    }
    if (!relaxations.empty()) {
        note(ChangeKind::Relaxed, join(relaxations, "; "));
    }
    for (const ConfigPair& config : configs) {
        // A skip comes after the query, so it changes nothing for a case that ends there.
        if (std::min(old_level, level) > Level::Applicability) {
            compare_entries(ConfigEntry::Kind::Skip, config, kept, *was, *is);
        }
        compare_entries(ConfigEntry::Kind::ExpectedFailure, config, kept, *was, *is);
    }
}

}  // namespace claimgate
