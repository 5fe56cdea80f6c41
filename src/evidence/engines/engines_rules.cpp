#include <algorithm>
#include <cmath>

#include "evidence/engines/engines.hpp"
#include "evidence/engines/fixture.hpp"
#include "results/outcome.hpp"

namespace claimgate::evidence {
namespace {

void check_run(const json::Value& output) {
    for (const json::Value& graph : output["graphs"].items()) {
        // A query that failed is no refusal, though the gate forgives it where nothing is claimed.
        if (graph["fails"].boolean() || graph["outcome"].string() == info(Outcome::SupportUnknown).id) {
            throw Error(sformat("{} on the graph {}: {}", graph["outcome"].string(), graph["name"].string(),
                                split(graph["reason"].string(), '\n').front()));
        }
    }
}

// The largest difference. Throws an Error if one is more than allowed.
double compare_graph(const json::Value& graph, const json::Value& pinned) {
    const std::string_view name = pinned["name"].string();
    const auto actual = graph["values"].items();
    const auto expected = pinned["values"].items();
    if (actual.size() != expected.size() || expected.empty()) {
        throw Error(
            sformat("the graph {} has {}, not {}", name, counted(actual.size(), "value"), expected.size()));
    }
    const json::Value* configured = graph.given("tolerance");
    const double absolute =
        configured != nullptr ? (*configured)["absolute"].number() : pinned["tolerance"].number();
    const double relative = configured != nullptr ? (*configured)["relative"].number() : 0;
    double largest = 0;
    for (std::size_t i = 0; i < actual.size(); ++i) {
        const double value = actual[i].is_null() ? NAN : actual[i].number();
        const double difference = std::abs(value - expected[i].number());
        if (!(difference <= absolute + relative * std::abs(expected[i].number()))) {
            throw Error(sformat("element {} of the graph {} is {}, and {} is pinned", i, name, value,
                                expected[i].number()));
        }
        largest = std::max(largest, difference);
    }
    return largest;
}

Judgement compare_runs(const json::Value& output, const json::Value& pinned, const json::Value* cpu) {
    const auto graphs = output["graphs"].items();
    const auto expected = pinned["graphs"].items();
    const auto name_of = [](const json::Value& graph) { return graph["name"].string(); };
    if (!std::ranges::equal(graphs, expected, {}, name_of, name_of)) {
        throw Error("the output does not cover the graphs of the fixture");
    }
    std::size_t verified = 0;
    std::size_t configured = 0;
    double largest = 0;
    for (std::size_t i = 0; i < graphs.size(); ++i) {
        // The reference may decline nothing.
        if (cpu == nullptr || graphs[i].given("values") != nullptr) {
            largest = std::max(largest, compare_graph(graphs[i], expected[i]));
            configured += graphs[i].given("tolerance") != nullptr ? 1 : 0;
            ++verified;
        }
    }
    if (verified == 0) {
        return {Verdict::Skipped, sformat("it declined or skipped all {}", counted(graphs.size(), "graph"))};
    }
    std::string note =
        sformat("matched the pinned outputs on {} of {}", verified, counted(graphs.size(), "graph"));
    if (verified < graphs.size()) {
        note += "; the rest were declined or skipped";
    }
    if (configured > 0) {
        // Stored archives hold these words, and `inspect` compares them.
        note += sformat("; {} used a tolerance from --test-config", configured);
    }
    return {Verdict::Pass, note, largest};
}

std::vector<std::string_view> words_of_runs() {
    std::vector<std::string_view> words{cpu_backend, "backend_used", "arch",     "device",  "graphs",
                                        "name",      "outcome",      "fails",    "reason",  "implementation",
                                        "values",    "tolerance",    "absolute", "relative"};
    for (const FixtureGraph& graph : fixture()) {
        words.emplace_back(graph.name());
    }
    for (const OutcomeInfo& outcome : all_outcomes()) {
        words.push_back(outcome.id);
    }
    return words;
}

}  // namespace

const Rules& engines_rules() {
    static const Rules rules{
        .check = check_run,
        .compare = compare_runs,
        .vocabulary = words_of_runs(),
        .pass_proves =
            "the named engine loaded on this machine, and gave the pinned outputs for each small "
            "built-in graph that it accepted",
        .pass_does_not_prove =
            "that it supports or computes any other graph, that its plugin names its device "
            "truthfully, or anything about speed",
        .tools = {
            {"now", "claimgate evidence bundle", "This collector"},
            {"by hand", "claimgate run TREE", "Enforces a tree's claims on this machine"},
            {"later: claims", "claimgate harvest TREE ARCHIVE", "The maintainer turns evidence into claims"},
            {"later: benchmarks", "benchdnn", "Times oneDNN's primitives"},
            {"later: benchmarks", "onnxruntime_perf_test", "Times a model in ONNX Runtime"}}};
    return rules;
}

}  // namespace claimgate::evidence
