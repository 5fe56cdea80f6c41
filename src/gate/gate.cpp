#include "gate/gate.hpp"

#include <algorithm>

#include "base/in_order.hpp"
#include "catalog/discovery.hpp"
#include "gate/bundle_plan.hpp"
#include "gate/configuration.hpp"
#include "os/system.hpp"

namespace claimgate {
namespace {

class TreeRun {
public:
    TreeRun(const Discovery& tree, const Fleet& fleet, const GateOptions& options, const GateEvents& events)
        : tree_(tree), fleet_(fleet), options_(options), events_(events) {
        options.selection.check_model(*tree.models);
        std::ranges::transform(tree.warnings, std::back_inserter(survey_.warnings), &Error::what);
        for (const Bundle& bundle : tree.bundles) {
            if (options.selection.may_include(bundle)) {
                bundles_.push_back(&bundle);
            } else if (options.selection.tier) {
                warn_of_a_misnamed_tier(bundle);
            }
        }
    }

    Survey run() {
        run_in_order(
            bundles_.size(), options_.jobs, [&](std::size_t index) { return plan(index); }, [&] { tick(); });
        tick();
        for (const std::string& pattern : options_.selection.filter.wanted()) {
            if (!matched_patterns_.contains(pattern)) {
                survey_.warnings.push_back(sformat("the filter pattern \"{}\" matches no case", pattern));
            }
        }
        std::ranges::move(config_warnings(options_.configs, fleet_, tree_, survey_),
                          std::back_inserter(survey_.warnings));
        return std::move(survey_);
    }

private:
    void warn_of_a_misnamed_tier(const Bundle& bundle) {
        const std::string top = bundle.path.substr(0, bundle.path.find('/'));
        const auto meant = nearest_word(top, tiers.words);
        if (meant && *meant != top && misnamed_tiers_.insert(top).second) {
            survey_.warnings.push_back(
                sformat("{}: this is no tier, so --tier leaves it out; did you mean \"{}\"?",
                        (tree_.tree / top).string(), *meant));
        }
    }

    std::vector<Task> plan(std::size_t index) {
        const auto plan = std::make_shared<const BundlePlan>(*bundles_[index], options_, ignored_);
        std::vector<Task> tasks;
        tasks.emplace_back([this, findings = plan->findings()]() mutable -> Delivery {
            return [this, findings = std::move(findings)] { absorb(findings); };
        });
        for (std::size_t batch = 0; batch < plan->batches().size(); ++batch) {
            const double share = static_cast<double>(batch + 1) / static_cast<double>(plan->batches().size());
            const double done = (static_cast<double>(index) + share) / static_cast<double>(bundles_.size());
            tasks.emplace_back([this, plan, batch, done]() -> Delivery {
                return [this, done, records = plan->run(plan->batches()[batch], fleet_)] {
                    done_ = done;
                    emit(records);
                };
            });
        }
        return tasks;
    }

    void absorb(const BundlePlan::Findings& findings) {
        survey_.selected_cases += findings.selected_cases;
        for (const auto& [engine, counts] : findings.claims) {
            for (const auto& [target, count] : counts) {
                survey_.claims[engine][target] += count;
            }
        }
        std::ranges::copy(findings.warnings, std::back_inserter(survey_.warnings));
        matched_patterns_.insert(findings.matched_patterns.begin(), findings.matched_patterns.end());
        emit(findings.faults);
    }

    void emit(const std::vector<Record>& records) const {
        for (const Record& record : records) {
            events_.on_record(record);
        }
        tick();
    }

    void tick() const {
        if (os::interrupted()) {
            throw Interrupted();
        }
        if (events_.on_progress) {
            events_.on_progress(done_);
        }
    }

    const Discovery& tree_;
    const Fleet& fleet_;
    const GateOptions& options_;
    const GateEvents& events_;
    const IgnoredFiles ignored_{tree_.tree};
    std::vector<const Bundle*> bundles_;
    Survey survey_;
    std::set<std::string> matched_patterns_;
    std::set<std::string> misnamed_tiers_;
    double done_ = 0;
};

}  // namespace

RunInfo describe_run(const fs::path& tree, const Fleet& fleet, const GateOptions& options) {
    // A new member stops this line from compiling, until someone decides whether results must record it.
    const auto& [selection, jobs, max_level, enforce, allow_no_oracle, allow_removals, hash_graphs,
                 verification, configs] = options;
    RunInfo run{.tree = tree.string(),
                .selection = selection,
                .mode = fleet.mode(),
                .fleet = fleet.options(),
                .max_level = max_level,
                .passes = verification.passes,
                .verification_flags = arguments_for(verification),
                .enforce = enforce,
                .platform = *platforms.find(os::platform()),
                .absent_plugins = fleet.absent()};
    if (allow_no_oracle) {
        run.allowances.emplace_back("--allow=no-oracle");
    }
    if (allow_removals) {
        run.allowances.emplace_back("--allow-removals");
    }
    for (const auto& [engine, config] : configs.by_name) {
        run.configs[engine] = {config.file().string(), config.digest()};
    }
    for (const auto& plugin : fleet.plugins()) {
        run.plugins.push_back(plugin->info());
    }
    return run;
}

Survey run_gate(const Discovery& tree, const Fleet& fleet, const GateOptions& options,
                const GateEvents& events) {
    return TreeRun(tree, fleet, options, events).run();
}

}  // namespace claimgate
