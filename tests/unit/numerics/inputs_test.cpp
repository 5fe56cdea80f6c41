#include "numerics/inputs.hpp"

#include <algorithm>

#include <gtest/gtest.h>

#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "plain/graphs.hpp"

namespace claimgate::numerics {
namespace {

using Numbers = std::vector<double>;

Fills fills(const std::string& text) {
    return parse_fills(json::Document(text, "case.meta.json").root());
}

std::string complaint(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

// In the order of memory.
Numbers input(const Graph& graph, Uid uid, const std::string& text = "{}",
              std::uint64_t seed = default_seed) {
    const Array array = to_array(graph.tensor(uid), make_inputs(graph, seed, fills(text)).at(uid));
    return {array.values.begin(), array.values.end()};
}

TEST(Fills, ErrorsNameTheirPlace) {
    EXPECT_EQ(complaint([] { fills(R"({"x": {}})"); }),
              "case.meta.json:1:2: the key \"x\" is not a tensor's uid");
    EXPECT_EQ(complaint([] { fills(R"({"1": {"seed": -1}})"); }),
              "case.meta.json:1:16: a seed must not be negative");
    EXPECT_EQ(complaint([] { fills(R"({"1": {"kind": "free", "lo": 2}})"); }),
              "case.meta.json:1:7: lo (2) is above hi (1)");
    EXPECT_NE(
        complaint([] { fills(R"({"1": {"kind": "fre"}})"); }).find("1:16: unknown kind of fill \"fre\""),
        std::string::npos);
}

TEST(Inputs, AListIsCycledInLogicalOrder) {
    Graph graph = plain::pointwise(DataType::Int32, PointwiseMode::Neg, {2, 3});
    graph.tensors[0].strides = {1, 2};
    EXPECT_EQ(input(graph, 0, R"({"0": {"kind": "values", "values": [1, 2, 3, 4]}})"),
              (Numbers{1, 4, 2, 1, 3, 2}));
    EXPECT_EQ(complaint([&] {
                  input(graph, 0, R"({"0": {"kind": "values", "values": [1, 2], "repeat": false}})");
              }),
              "tensor uid 0 has 6 elements, but its fill lists 2 values");
    EXPECT_EQ(complaint([&] { input(graph, 0, R"({"0": {"kind": "values", "values": [1, 0.5]}})"); }),
              "tensor uid 0 is int32, which cannot hold its fill's value 0.5");
}

TEST(Inputs, EachTensorHasItsOwnStreamAndAnEntrysSeedWins) {
    const Graph graph = plain::pointwise(DataType::Float, PointwiseMode::Add, {8});
    EXPECT_NE(input(graph, 0), input(graph, 1));
    EXPECT_NE(input(graph, 0, "{}", 1), input(graph, 0, "{}", 2));
    EXPECT_EQ(input(graph, 0, R"({"0": {"seed": 7}})", 1), input(graph, 1, R"({"1": {"seed": 7}})", 2));
}

TEST(Inputs, DefaultsKeepEveryPointwiseModeInItsDomainAndOffZero) {
    for (std::size_t mode = 0; mode < pointwise_modes.words.size(); ++mode) {
        const Graph graph = plain::pointwise(DataType::Half, static_cast<PointwiseMode>(mode), {50});
        const Arrays outputs = compute_reference(graph, make_inputs(graph));
        const Array& out = outputs.begin()->second;
        EXPECT_TRUE(std::ranges::all_of(out.errors, [](double error) { return error < 0.1; }))
            << pointwise_modes.words[mode];
        EXPECT_LT(std::ranges::min(out.values), std::ranges::max(out.values)) << pointwise_modes.words[mode];
    }
}

TEST(Inputs, SavedStatisticsFitXUnlessTheyHaveAFill) {
    const Graph graph = plain::normalization(DataType::Float, plain::Norm::Layer, true, 1, 2);
    const std::string x = R"("0": {"kind": "values", "values": [1, 5]})";
    EXPECT_EQ(input(graph, 3, "{" + x + "}"), Numbers{3});
    EXPECT_NEAR(input(graph, 2, "{" + x + "}")[0], 0.5, 1e-5);
    EXPECT_EQ(input(graph, 3, "{" + x + R"(, "3": {"kind": "fixed", "value": 9}})"), Numbers{9});
}

TEST(Inputs, ABakedValueBeatsAFillAndAFile) {
    Graph graph = plain::pointwise(DataType::Fp8E4M3, PointwiseMode::Neg, {1});
    graph.tensors[0].baked = BakedValue{0x40, ValueType::Float8};
    EXPECT_EQ(input(graph, 0, R"({"0": {"kind": "fixed", "value": 9}})"), Numbers{2});
    EXPECT_EQ(compute_reference(graph, {}).at(1).values[0], -2);
}

}  // namespace
}  // namespace claimgate::numerics
