#include "search/compare/speeds.hpp"

#include <algorithm>
#include <ranges>

#include "verify/timing.hpp"

namespace claimgate::search {
namespace {

// Where code and memory happen to lie makes one process slower than another for good. So what stands out is
// timed again in new workers.
constexpr int pairs_of_workers = 7;
constexpr double least_ratio = 1.2;
constexpr int pairs_to_tell_noise = 3;
// Runtimes differ in what a call costs, and a model pays that once, not for each node.
constexpr double least_difference_of_runtimes = 1e-4;

std::string duration_text(double seconds) {
    if (seconds >= 1) {
        return sformat("{:.2f} s", seconds);
    }
    return seconds >= 1e-3 ? sformat("{:.3g} ms", seconds * 1e3) : sformat("{:.3g} us", seconds * 1e6);
}

const Engine* engine_named(const Fleet& fleet, const std::string& name) {
    return &*std::ranges::find(fleet.engines(), name, [](const Engine& engine) { return engine.info.name; });
}

using Pending = std::map<Changes::Result, Timings>;

// Says whether both builds ran.
bool note_failures(const TimedPair& timed, const Changes::Result& result, Changes& changes) {
    constexpr std::array builds{"earlier", "later"};
    bool have_run = true;
    for (std::size_t side = 0; side < builds.size(); ++side) {
        if (const Answer& last = timed.last.at(side); last.status != Status::Ok) {
            changes.add(ChangeKind::FailedWhenTimed, result,
                        sformat("the {} build, {}: {}", builds.at(side), statuses[last.status],
                                gist_of(last.reason)));
            have_run = false;
        }
    }
    return have_run;
}

// Drops what could not be run.
void time_once(Pending& pending, const Discovery& tree, const std::array<const Fleet*, 2>& fleets,
               const VerificationOptions& options, Changes& changes, const std::function<void()>& on_timed) {
    for (const Fleet* fleet : fleets) {
        std::ranges::for_each(fleet->plugins(), &Plugin::retire_workers);
    }
    for (const Bundle& bundle : tree.bundles) {
        const auto first = pending.lower_bound({bundle.key, ""});
        if (first == pending.end() || !first->first.first.starts_with(bundle.key)) {
            continue;
        }
        const OpenBundle open(bundle);
        for (const CaseEntry& entry : open.entries()) {
            const std::string key = bundle.key_of(entry.id);
            for (auto each = pending.lower_bound({key, ""});
                 each != pending.end() && each->first.first == key;) {
                Case subject = open.load(entry);
                const auto engine = [&](std::size_t side) {
                    return engine_named(*fleets.at(side), changes.engine_of(each->first, side));
                };
                const auto timed = time_in_turns(subject, {engine(0), engine(1)}, options);
                on_timed();
                const bool have_run = timed && note_failures(*timed, each->first, changes);
                for (std::size_t side = 0; have_run && side < 2; ++side) {
                    each->second.seconds.at(side).push_back(timed->seconds.at(side));
                }
                each = have_run ? std::next(each) : pending.erase(each);
            }
        }
    }
}

std::set<Changes::Result> results_to_show(const Pending& pending, const Models& models) {
    constexpr std::size_t slowest_shown = 5;
    std::set<Changes::Result> shown;
    std::multimap<double, Changes::Result, std::greater<>> by_time;
    for (const auto& [result, timings] : pending) {
        by_time.emplace(timings.seconds[1].front(), result);
        for (const auto& [name, index] : models) {
            if (const auto use = index.cases.find(result.first);
                use != index.cases.end() && use->second.kind == ModelCase::Kind::Whole) {
                shown.insert(result);
            }
        }
    }
    if (shown.empty()) {
        std::ranges::copy(by_time | std::views::values | std::views::take(slowest_shown),
                          std::inserter(shown, shown.end()));
    }
    return shown;
}

std::string describe_timings(const Timings& timings) {
    const double ratio = timings.ratio();
    return sformat("{:.2f} times as {}: {} -> {}, with {:.0f}% noise", std::max(ratio, 1 / ratio),
                   ratio > 1 ? "slow" : "fast", duration_text(std::ranges::min(timings.seconds[0])),
                   duration_text(std::ranges::min(timings.seconds[1])), 100 * (timings.noise() - 1));
}

}  // namespace

double Timings::ratio() const {
    return std::ranges::min(seconds[1]) / std::ranges::min(seconds[0]);
}

double Timings::noise() const {
    double widest = 1;
    for (std::vector<double> own : seconds) {
        std::ranges::sort(own);
        widest = std::max(widest, own[own.size() / 2] / own.front());
    }
    return widest;
}

bool Timings::stands_out() const {
    return std::max(ratio(), 1 / ratio()) > least_ratio &&
           std::abs(std::ranges::min(seconds[1]) - std::ranges::min(seconds[0])) > least_difference;
}

bool Timings::is_beyond_noise() const {
    return stands_out() && std::max(ratio(), 1 / ratio()) > least_ratio * noise();
}

std::uint64_t compare_speeds(const Discovery& tree, const std::array<const Fleet*, 2>& fleets,
                             const VerificationOptions& options, double max_slowdown, Changes& changes,
                             Progress& progress) {
    Pending pending;
    for (const Changes::Result& result : changes.ran_in_both) {
        pending[result] =
            changes.rivals ? Timings{.least_difference = least_difference_of_runtimes} : Timings();
    }
    std::uint64_t timed = 0;
    double timings_made = 0;
    std::set<Changes::Result> shown;
    for (int pair = 0; pair < pairs_of_workers && !pending.empty(); ++pair) {
        // Few cases stand out, but until they are known, all are taken to be timed twice.
        const double most =
            timings_made + static_cast<double>(pending.size()) * (pair == 0 ? 2 : pairs_of_workers - pair);
        time_once(pending, tree, fleets, options, changes,
                  [&] { progress.show(++timings_made / most, "timing"); });
        shown = pair == 0 ? results_to_show(pending, *tree.models) : shown;
        timed += std::erase_if(pending, [&](const auto& each) {
            const auto& [result, timings] = each;
            const bool is_done =
                !timings.stands_out() && (!shown.contains(result) || pair + 1 >= pairs_to_tell_noise);
            if (is_done && shown.contains(result)) {
                changes.add(ChangeKind::Times, result, describe_timings(timings));
            }
            return is_done;
        });
    }
    for (const auto& [result, timings] : pending) {
        const double ratio = timings.ratio();
        const std::string detail = describe_timings(timings);
        if (shown.contains(result)) {
            changes.add(ChangeKind::Times, result, detail);
        }
        if (timings.is_beyond_noise()) {
            changes.add(ratio > max_slowdown ? ChangeKind::TooSlow
                                             : (ratio > 1 ? ChangeKind::Slower : ChangeKind::Faster),
                        result, detail);
        } else if (ratio > max_slowdown) {
            changes.add(ChangeKind::TooNoisy, result, detail);
        }
    }
    return timed + pending.size();
}

}  // namespace claimgate::search
