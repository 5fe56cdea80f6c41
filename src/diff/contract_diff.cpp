#include "diff/contract_diff.hpp"

#include <algorithm>
#include <map>

#include "base/parallel.hpp"
#include "catalog/model_changes.hpp"
#include "diff/manifest_diff.hpp"
#include "diff/moves.hpp"

namespace claimgate {
namespace {

std::vector<ConfigPair> read_configs(const Base& base, const DiffOptions& options) {
    std::vector<ConfigPair> pairs;
    const fs::path own = options.tree / config_folder_name;
    pairs.push_back({std::string(config_folder_name),
                     ConfigFiles(base.found().tree / config_folder_name, base.files()),
                     ConfigFiles(own, disk())});
    if (std::error_code ignored;
        !options.config || (!options.base_config && fs::equivalent(*options.config, own, ignored))) {
        return pairs;
    }
    // With no past to compare with, every entry is new.
    ConfigFiles before;
    if (options.base_config) {
        before = ConfigFiles(*options.base_config, disk());
    } else if (const auto then = base.counterpart_of(*options.config)) {
        before = ConfigFiles(*then, base.files());
    }
    pairs.push_back({disk().real_path(*options.config).filename().string(), std::move(before),
                     ConfigFiles(*options.config, disk())});
    return pairs;
}

using BundlePair = std::pair<const Bundle*, const Bundle*>;

std::vector<BundlePair> pair_by_place(const Discovery& before, const Discovery& now) {
    std::map<std::pair<std::string_view, std::string>, BundlePair> by_place;
    for (const Bundle& bundle : before.bundles) {
        by_place[{bundle.key, bundle.sidecar_path()}].first = &bundle;
    }
    for (const Bundle& bundle : now.bundles) {
        by_place[{bundle.key, bundle.sidecar_path()}].second = &bundle;
    }
    std::vector<BundlePair> pairs;
    pairs.reserve(by_place.size());
    for (const auto& [place, pair] : by_place) {
        pairs.push_back(pair);
    }
    return pairs;
}

}  // namespace

bool ContractDiff::passes() const {
    return std::ranges::none_of(
        changes, [](const Change& change) { return weakens(change.kind) && !change.is_accepted; });
}

ContractDiff diff_contracts(const Base& base, const Discovery& tree, const DiffOptions& options) {
    const std::vector<ConfigPair> configs = read_configs(base, options);
    const BundleComparer comparer(base, configs);
    const std::vector<BundlePair> pairs = pair_by_place(base.found(), tree);
    std::vector<BundleChanges> by_bundle(pairs.size());
    parallel_for(std::ssize(pairs),
                 [&](std::int64_t i) { by_bundle[i] = comparer.compare(pairs[i].first, pairs[i].second); });

    ContractDiff diff{base.found().bundles.size(), tree.bundles.size()};
    std::vector<LoneCase> lone_cases;
    for (BundleChanges& found : by_bundle) {
        std::ranges::move(found.changes, std::back_inserter(diff.changes));
        std::ranges::move(found.lone_cases, std::back_inserter(lone_cases));
    }
    std::ranges::move(resolve_moves(comparer, std::move(lone_cases)), std::back_inserter(diff.changes));
    for (const ConfigPair& config : configs) {
        std::ranges::move(config.changes(), std::back_inserter(diff.changes));
    }

    std::ranges::move(manifest_changes(base, options.tree), std::back_inserter(diff.changes));
    diff.of_models = describe_changes(*base.found().models, *tree.models);

    const std::string base_folder = base.found().tree.string();
    for (Change& change : diff.changes) {
        change.is_told_by_model = change.kind == ChangeKind::Gained &&
                                  !uses_of(*tree.models, change.key()).empty() &&
                                  uses_of(*base.found().models, change.key()).empty();
        if (change.kind == ChangeKind::Unknown && change.detail.starts_with(base_folder)) {
            change.detail.replace(0, base_folder.size(), options.base_name);
        }
    }
    for (Change& change : diff.changes) {
        change.uses =
            uses_of(change.kind == ChangeKind::Deleted ? *base.found().models : *tree.models, change.key());
    }
    std::ranges::sort(diff.changes, {}, [](const Change& change) {
        return std::tie(change.kind, change.subject, change.id, change.detail);
    });
    return diff;
}

}  // namespace claimgate
