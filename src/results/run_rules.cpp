#include "results/run_rules.hpp"

#include <ranges>
#include <set>

namespace claimgate {

RunRules rules_of(const RunInfo& run) {
    // A new member stops these lines from compiling, until someone decides whether it is a rule.
    const auto& [tree_path, tree_hash, selection, mode, fleet, max_level, passes, verification_flags,
                 allowances, configs, enforce, strict, platform, plugins, absent_plugins,
                 narrowing_variables] = run;
    const auto& [filter, tier, shard, model] = selection;
    const auto& [article_paths, engine, only_engines, library_paths, python_path, config_path, engine_log,
                 device_index, threads, timeout_seconds, setups, engine_options, arch_family, targets] =
        fleet;

    std::vector<std::string> digests;
    for (const auto& [name, config] : configs) {
        if (!config.digest.empty()) {
            digests.push_back(sformat("{} {}", name, config.digest));
        }
    }
    std::set<std::string> versions;
    // Wherever they were given, they end up in each plugin's info. So does a family, in its engines' archs.
    std::set<std::string> options;
    std::set<std::string> described;
    for (const PluginInfo& plugin : plugins) {
        for (const std::string& option : plugin.options) {
            options.insert(sformat("{}:{}", plugin.name, option));
        }
        versions.insert(sformat("{} {} {}", plugin.name, plugin.version, plugin.library_version));
        for (const EngineInfo& offered : plugin.engines) {
            if (offered.is_described) {
                described.insert(offered.arch());
            }
            if (offered.version != plugin.library_version) {
                versions.insert(sformat("{} {}", offered.name, offered.version));
            }
        }
    }
    const auto archs = run.archs();

    RunRules rules;
    rules.everywhere["tree"] = tree_hash.substr(0, 16);
    rules.everywhere["filter"] = filter.text();
    rules.everywhere["tier"] = tier ? tiers[*tier] : "";
    rules.everywhere["engines"] =
        join(std::set(std::views::keys(archs).begin(), std::views::keys(archs).end()), ", ");
    rules.everywhere["model"] = model;
    rules.everywhere["engine options"] = join(options, ", ");
    rules.everywhere["mode"] = sformat("{} {}", modes[mode], engine.value_or(""));
    rules.everywhere["--max-level"] = levels[max_level];
    rules.everywhere["passes"] = join(pass_names.of_all(passes), ",");
    rules.everywhere["verification flags"] = join(verification_flags, " ");
    rules.everywhere["--allow flags"] = join(allowances, " ");
    rules.everywhere["configuration (--config, or the tree's own)"] = join(digests, ", ");
    rules.everywhere["--enforce-support-claims"] = enforce ? "true" : "false";
    rules.on_one_arch["number of shards"] = std::to_string(shard.count);
    rules.on_one_arch["described devices"] = join(described, ", ");
    rules.on_one_arch["versions"] = join(versions, ", ");
    rules.on_one_arch["--engine-threads"] = std::to_string(threads);
    rules.on_one_arch["--timeout"] = sformat("{}", timeout_seconds);
    return rules;
}

}  // namespace claimgate
