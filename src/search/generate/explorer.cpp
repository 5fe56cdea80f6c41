#include "search/generate/explorer.hpp"

#include <algorithm>

#include "base/in_order.hpp"
#include "gate/ladder.hpp"
#include "graph/common_names.hpp"
#include "search/generate/programs.hpp"
#include "search/generate/variation.hpp"
#include "search/layout.hpp"

namespace claimgate::search {
namespace {

// It learns between rounds, so the first are short.
constexpr std::uint64_t shortest_round = 8;
constexpr std::uint64_t longest_round = 256;
// The last round's failures are still shrunk, so that they join the causes that are known.
constexpr std::chrono::seconds time_to_shrink{3};
// One graph in so many takes no notice of what was learned, so that nothing is given up for good.
constexpr std::uint64_t unlearned_every = 10;

bool any_tensor(const Graph& graph, const auto& has) {
    return std::ranges::any_of(graph.tensors,
                               [&](const Tensor& tensor) { return !tensor.is_virtual && has(tensor); });
}

std::set<std::string> traits_of(const Graph& graph) {
    std::set<std::string> traits{sformat("in {}", data_types[graph.tensors.front().type])};
    if (any_tensor(graph, has_gaps)) {
        traits.insert("with gaps");
    } else if (any_tensor(graph, std::not_fn(is_row_major))) {
        traits.insert("not row-major");
    }
    if (graph.nodes.size() > 1) {
        traits.insert("of several nodes");
    }
    return traits;
}

// What failures with one cause share once they are simplified.
std::string signature_of(const Graph& graph, const Record& record, const Engine& engine) {
    if (graph.is_only_native()) {
        return sformat("{} {} {}", engine.plugin->info().file, info(record.outcome).id,
                       name_of(graph, max_nodes));
    }
    const Node& first = graph.nodes.front();
    const bool has_modes =
        std::holds_alternative<op::Pointwise>(first.op) || std::holds_alternative<op::Reduction>(first.op);
    const std::string start = sformat("{} {} {}", engine.plugin->info().file, first.op.index(),
                                      has_modes ? common_name(first) : "");
    // A kernel that misreads strides may give wrong numbers, write astray or crash, with any tensor and any
    // tail.
    const bool has_odd_strides = any_tensor(graph, std::not_fn(is_row_major));
    const bool is_wrong = record.outcome == Outcome::Mismatch || record.outcome == Outcome::StrayWrite;
    if (has_odd_strides && (is_wrong || record.outcome == Outcome::Crashed)) {
        return sformat("{} strides {}", start, without_numbers(record.implementation));
    }
    const auto is_narrow = [](const Tensor& tensor) {
        return tensor.type != DataType::Boolean && element_size(tensor.type) < 4;
    };
    return sformat("{} {} {} {}", start, is_wrong ? "wrong" : info(record.outcome).id,
                   any_tensor(graph, is_narrow) ? "narrow" : "",
                   graph.nodes.size() > 1 ? common_name(graph.nodes.back()) : common_name(first));
}

}  // namespace

struct Explorer::Probe {
    std::uint64_t number = 0;
    std::string family;
    Specimen specimen;
    std::vector<Taken> taken;
    std::vector<Record> records;                             // One for each engine.
    std::vector<std::pair<std::size_t, Shrinker>> failures;  // By engine, and simplified.
};

Explorer::Explorer(const Fleet& fleet, GateOptions gate, ExploreOptions options)
    : fleet_(fleet), gate_(std::move(gate)), options_(std::move(options)) {
    for (const auto& plugin : fleet.plugins()) {
        plugin->set_deadline(options_.deadline);
    }
}

Explorer::Probe Explorer::draw(std::uint64_t number) const {
    const Random random = Random(options_.seed).branch(static_cast<std::int64_t>(number));
    Dice dice(random, number % unlearned_every == unlearned_every - 1 ? nullptr : &stats_);
    Probe probe{number};
    if (options_.nodes > 0) {
        if (number < 2) {
            dice.force_next_choice(number);
        }
        const bool is_torch = dice.with("PyTorch's ops", 0.5);
        probe.family = is_torch ? "PyTorch program" : "ONNX model";
        dice.enter(probe.family);
        probe.specimen = random_program(dice, choose_type(dice, options_.types), is_torch, options_.nodes);
        probe.specimen.name = sformat("explore_Program_.{}", number);
    } else if (options_.near.empty()) {
        if (number < options_.families.size()) {
            dice.force_next_choice(number);
        }
        const Family& family =
            options_.families[dice.choose_number("family", std::vector<double>(options_.families.size(), 1))];
        dice.enter(family.name);
        Sketch sketch(dice, choose_type(dice, options_.types));
        sketch.mode = family.mode;
        probe.family = family.name;
        probe.specimen = {sformat("explore_{}_.{}", family.name, number), family.draw(sketch)};
    } else {
        const Specimen& original =
            options_.near[dice.choose_number("case", std::vector<double>(options_.near.size(), 1))];
        probe.family = common_name(original.graph.nodes.front());
        dice.enter(probe.family);
        probe.specimen = varied(original, dice);
    }
    probe.specimen.metadata["enforcement_level"] = R"("full")";
    probe.specimen.metadata["seed"] =
        std::to_string(dice.between(0, std::numeric_limits<std::int32_t>::max()));
    probe.taken = dice.taken();
    return probe;
}

Trials Explorer::trials_for(std::size_t engine, const Record& failure) const {
    const bool gets_more_time = options_.deadline != Deadline::max() && failure.outcome != Outcome::TimedOut;
    return {fleet_, gate_, engine, gets_more_time ? options_.deadline + time_to_shrink : options_.deadline};
}

void Explorer::climb(Probe& probe) const {
    const std::vector<Engine>& engines = fleet_.engines();
    Ladder ladder(fleet_, gate_);
    const Ladder::Subject& subject = ladder.add(probe.specimen.as_case());
    ladder.query();
    // A plugin's engines mostly share their kernels, so those that accept a graph take turns.
    ladder.climb([&](const Ladder::Subject&, std::size_t engine) {
        std::vector<std::size_t> willing;
        for (std::size_t other = 0; other < engines.size(); ++other) {
            if (engines[other].plugin == engines[engine].plugin && !engines[other].is_sibling &&
                subject.attempts[other].is_accepted()) {
                willing.push_back(other);
            }
        }
        return !willing.empty() && willing[probe.number % willing.size()] == engine;
    });
    for (std::size_t engine = 0; engine < engines.size(); ++engine) {
        const Record& record = probe.records.emplace_back(subject.attempts[engine].record());
        if (is_fault_of_engine(record.outcome) && !engines[engine].is_sibling) {
            Shrinker shrinker(trials_for(engine, record), probe.specimen, record);
            shrinker.simplify();
            probe.failures.emplace_back(engine, std::move(shrinker));
        }
    }
}

void Explorer::count(const Probe& probe) {
    bool is_accepted = false;
    bool is_verified = false;
    for (std::size_t engine = 0; engine < probe.records.size(); ++engine) {
        const Record& record = probe.records[engine];
        if (fleet_.engines()[engine].is_sibling) {
            continue;
        }
        is_accepted = is_accepted || record.support == Support::Supported;
        if (record.cleared == Level::Full) {
            is_verified = true;
            ++coverage_.by_engine[record.engine];
            coverage_.kernels.insert(record.implementation);
            for (const std::string& liberty : record.checks.liberties) {
                ++coverage_.liberties[liberty];
            }
        } else if (record.outcome != Outcome::Declined && record.held != Held::NotRun &&
                   !is_fault_of_engine(record.outcome)) {
            ++coverage_.unjudged.try_emplace(record.outcome, 0, record).first->second.first;
        }
    }
    for (Coverage::Counts* counts : {&coverage_.all, &coverage_.by_family[probe.family]}) {
        ++counts->tried;
        counts->accepted += is_accepted ? 1 : 0;
        counts->verified += is_verified ? 1 : 0;
        counts->failed += probe.failures.empty() ? 0 : 1;
    }
    for (const std::string& trait : is_verified ? traits_of(probe.specimen.graph) : std::set<std::string>()) {
        ++coverage_.by_trait[trait];
    }
    // What always fails teaches as little as what is always declined.
    stats_.add(probe.taken, is_verified);
}

void Explorer::file_failure(const Probe& probe, std::size_t engine, Shrinker& shrinker) {
    const Engine& failed = fleet_.engines()[engine];
    const std::string rough = signature_of(shrinker.specimen().graph, shrinker.record(), failed);
    if (!cause_by_signature_.contains(rough)) {
        Shrunk shrunk = std::move(shrinker).finish();
        const std::string exact = signature_of(shrunk.specimen.graph, shrunk.record, failed);
        const auto [cause, is_new] = cause_by_signature_.try_emplace(exact, causes_.size());
        cause_by_signature_[rough] = cause->second;
        if (is_new) {
            shrunk.specimen.metadata["found_by"] =
                sformat(R"("explore --seed {}, graph {}")", options_.seed, probe.number + 1);
            const fs::path bundle = save(shrunk.specimen, shrunk.record, options_.into);
            causes_.push_back({std::move(shrunk), bundle});
        }
    }
    ++causes_[cause_by_signature_[rough]].failures;
}

void Explorer::run_round(std::uint64_t most) {
    const std::uint64_t first = coverage_.all.tried;
    const std::uint64_t size = std::min(most, std::clamp(first / 8, shortest_round, longest_round));
    std::vector<Probe> probes(size);
    const auto plan = [&](std::size_t index) {
        return std::vector<Task>{[&, index]() -> Delivery {
            if (Deadline::clock::now() < options_.deadline) {
                climb(probes[index] = draw(first + index));
            }
            return [] {};
        }};
    };
    run_in_order(probes.size(), gate_.jobs, plan);
    std::erase_if(probes, [](const Probe& probe) { return probe.family.empty(); });
    for (Probe& probe : probes) {
        count(probe);
        for (auto& [engine, shrinker] : probe.failures) {
            file_failure(probe, engine, shrinker);
        }
        if (options_.keeps_all) {
            save(probe.specimen, {}, options_.into);
        }
    }
}

}  // namespace claimgate::search
