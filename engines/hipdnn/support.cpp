#include "hipdnn/support.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace claimgate::hipdnn {
namespace {

constexpr int fallback_heuristic = 0;

struct Ranking {
    std::vector<std::int64_t> ids;                            // The best first.
    std::map<std::int64_t, claimgate_arithmetic> arithmetic;  // By id.
    std::int64_t count = 0;  // More than there are ids, if some could not be read.
    std::string failure;     // Why not.
};

// Of the notes, only these relax a bound. Narrowed inputs or sums must be allowed in the tree.
claimgate_arithmetic arithmetic_of(const Backend& backend, const Descriptor& engine) {
    constexpr std::array<std::int32_t, 5> fft_and_winograd{3, 5, 6, 7, 8};
    try {
        std::vector<std::int32_t> notes(backend.get(engine, attribute::engine_numerical_notes, {}));
        if (!notes.empty()) {
            backend.get(engine, attribute::engine_numerical_notes, notes);
        }
        if (std::ranges::find_first_of(notes, fft_and_winograd) == notes.end()) {
            return 0;
        }
    } catch (const BackendFailure& failure) {
        // A backend from before the notes cannot say, and MIOpen has both.
        if (failure.code() != Status::NotSupported) {
            throw;
        }
    }
    return CLAIMGATE_INEXACT_ON_INTEGERS;
}

Ranking rank(const Backend& backend, const Descriptor& graph) {
    const Descriptor heuristic = backend.create(DescriptorType::Heuristic);
    backend.set(heuristic, attribute::heuristic_graph, {graph.get()});
    backend.set(heuristic, attribute::heuristic_mode, {fallback_heuristic});
    backend.finalize(heuristic, "ask its engines");

    Ranking ranking{.count = backend.get(heuristic, attribute::heuristic_results, {})};
    std::vector<Descriptor> configs;
    std::vector<void*> to_fill;
    while (std::ssize(configs) < ranking.count) {
        to_fill.push_back(configs.emplace_back(backend.create(DescriptorType::Config)).get());
    }
    if (!to_fill.empty()) {
        backend.get(heuristic, attribute::heuristic_results, to_fill);
    }
    for (const Descriptor& config : configs) {
        try {
            // This asks the engine for its workspace, and that one's failure must not cost the others.
            backend.finalize(config, "configure an engine that accepted");
            const Descriptor engine = backend.adopt(backend.get(config, attribute::config_engine));
            const std::int64_t id = backend.get(engine, attribute::engine_id);
            ranking.arithmetic[id] = arithmetic_of(backend, engine);
            ranking.ids.push_back(id);
        } catch (const BackendFailure& failure) {
            ranking.failure = failure.what();
        }
    }
    return ranking;
}

// hipDNN passes over a plugin whose API is older than such a feature, and does not say so.
std::string caveat_on_decline(const Graph& graph) {
    std::set<std::string_view> features;
    const auto add_if = [&](bool is_used, std::string_view feature) {
        if (is_used) {
            features.insert(feature);
        }
    };
    for (const Tensor& tensor : graph.tensors) {
        add_if(tensor.ragged_offsets.has_value(), "ragged tensors");
        add_if(tensor.ragged_multiplier.value_or(1) != 1, "a ragged_offset_multiplier");
        add_if(tensor.is_runtime_scalar, "run-time scalars");
        add_if(tensor.alignment.value_or(default_alignment) != default_alignment,
               "an alignment other than 16");
    }
    for (const OtherKey& key : graph.other_keys) {
        add_if(key.name == "is_override_shape_enabled" && key.json == "true", "is_override_shape_enabled");
    }
    return features.empty() ? "" : ", or its plugin's API version is too old for " + join(features, " or ");
}

}  // namespace

Descriptor pin_engine(const Backend& backend, const Descriptor& graph, std::int64_t id) {
    Descriptor engine = backend.create(DescriptorType::Engine);
    backend.set(engine, attribute::engine_graph, {graph.get()});
    backend.set(engine, attribute::engine_id, {id});
    try {
        backend.finalize(engine, "ask this engine");
    } catch (const BackendFailure& failure) {
        if (failure.code() == Status::BadParam) {
            sdk::decline("hipDNN does not offer this engine: it finds the graph not applicable");
        }
        throw;
    }
    return engine;
}

std::vector<sdk::Verdict> ask_engines(const Backend& backend, std::span<const ListedEngine> engines,
                                      std::string_view graph_json) {
    const Graph parsed = sdk::parse(graph_json);
    if (parsed.is_only_native()) {
        sdk::decline("hipDNN has no nodes for this native form");
    }
    const Descriptor graph = backend.graph(graph_json);
    Ranking ranking = rank(backend, graph);
    const auto place = [&](std::uint32_t engine) {
        return std::ranges::find(ranking.ids, engines[engine].id);
    };

    std::vector<sdk::Verdict> verdicts;
    verdicts.reserve(engines.size());
    for (std::uint32_t engine = 0; engine < engines.size(); ++engine) {
        verdicts.push_back(sdk::verdict_of(engine, [&] {
            // A plugin that failed is as absent from the ranking as one that declined. Pinning tells which.
            if (place(engine) == ranking.ids.end()) {
                const std::int64_t id = engines[engine].id;
                ranking.arithmetic[id] = arithmetic_of(backend, pin_engine(backend, graph, id));
            }
            return "";
        }));
    }
    std::ranges::sort(verdicts, {}, [&](const sdk::Verdict& verdict) {
        return std::pair(place(verdict.engine), verdict.engine);
    });

    const bool all_accounted_for =
        std::ranges::count(verdicts, CLAIMGATE_OK, &sdk::Verdict::status) >= ranking.count;
    for (sdk::Verdict& verdict : verdicts) {
        verdict.arithmetic = ranking.arithmetic[engines[verdict.engine].id];
        if (verdict.status == CLAIMGATE_DECLINED && all_accounted_for) {
            verdict.reason += caveat_on_decline(parsed);
        } else if (verdict.status == CLAIMGATE_DECLINED) {
            verdict.status = CLAIMGATE_ERROR;
            verdict.reason =
                "hipDNN ranked an engine that it cannot name, which may be this one. " + ranking.failure;
        }
    }
    return verdicts;
}

}  // namespace claimgate::hipdnn
