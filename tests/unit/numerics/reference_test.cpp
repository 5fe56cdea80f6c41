#include <numbers>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "plain/graphs.hpp"
#include "plain/kernels.hpp"
#include "plain/trials.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::numerics {
namespace {

using enum DataType;
using Direction = op::Convolution::Direction;

class Dice {
public:
    std::int64_t operator()(std::int64_t low, std::int64_t high) {
        return low + static_cast<std::int64_t>(engine_() % (high - low + 1));
    }

    DataType type() { return std::array{Double, Float, Half, BFloat16}[(*this)(0, 3)]; }

    // Gives every tensor its own order of axes, and sometimes gaps.
    Graph scrambled(Graph graph) {
        for (Tensor& tensor : graph.tensors) {
            std::vector<std::size_t> order(tensor.rank());
            std::iota(order.begin(), order.end(), 0);
            std::ranges::shuffle(order, engine_);
            std::int64_t stride = 1;
            for (const std::size_t axis : order) {
                tensor.strides[axis] = stride;
                stride *= tensor.dims[axis] + (*this)(0, 4) / 4;
            }
        }
        return graph;
    }

    plain::Style style() { return plain::correct_styles()[(*this)(0, 9)]; }

private:
    std::mt19937 engine_{1};
};

Comparison judge(const Graph& graph, const TensorData& inputs, const plain::Style& style,
                 const Settings& settings = {}) {
    return compare(graph, compute_reference(graph, inputs, settings),
                   views_of(plain::run(graph, inputs, style)));
}

void expect_match(const Comparison& comparison) {
    for (const Mismatch& mismatch : comparison.mismatches) {
        ADD_FAILURE() << mismatch.describe();
    }
}

// In every pass that keeps to finite values.
void expect_accepted(const Graph& graph, const plain::Style& style) {
    for (const plain::Trial& trial : plain::trials_of(graph)) {
        SCOPED_TRACE(trial.what);
        expect_match(compare(graph, trial.expected, views_of(plain::run(graph, trial.inputs, style))));
    }
}

TEST(Reference, ConvolutionsMatchPlainLoops) {
    Dice dice;
    for (int round = 0; round < 300; ++round) {
        SCOPED_TRACE(round);
        const plain::Sliding window{dice(0, 3), dice(0, 3), dice(1, 4), dice(1, 3)};
        const std::int64_t groups = dice(1, 3);
        Dims w{groups * dice(1, 9), dice(1, 9)};
        Dims x{dice(1, 2), groups * w[1]};
        for (std::int64_t axes = dice(1, 3); axes > 0; --axes) {
            w.push_back(dice(1, 3));
            x.push_back(
                std::max<std::int64_t>(window.dilation * (w.back() - 1) - window.pre - window.post, 0) +
                dice(1, 5));
        }
        Graph graph = plain::convolution(dice.type(), static_cast<Direction>(round % 3), x, w, window);
        std::get<op::Convolution>(graph.nodes[0].op).mode =
            dice(0, 1) == 1 ? op::Convolution::Mode::Flipped : op::Convolution::Mode::CrossCorrelation;
        expect_accepted(dice.scrambled(graph), dice.style());
    }
}

TEST(Reference, MatmulsMatchPlainLoopsWhenBatchesDivide) {
    Dice dice;
    for (int round = 0; round < 60; ++round) {
        SCOPED_TRACE(round);
        const std::int64_t depth = dice(1, 300);
        const std::int64_t shared = dice(1, 2);
        const Graph graph = plain::matmul(dice.type(), {shared * dice(1, 3), 1, dice(1, 14), depth},
                                          {shared, dice(1, 2), depth, dice(1, 18)});
        expect_accepted(dice.scrambled(graph), dice.style());
    }
}

TEST(Reference, AttentionMatchesPlainLoopsAcrossBlocks) {
    Dice dice;
    for (int round = 0; round < 40; ++round) {
        SCOPED_TRACE(round);
        const auto bound = [&] { return dice(0, 1) == 1 ? std::optional(dice(0, 20)) : std::nullopt; };
        op::Sdpa settings{.left_bound = bound(),
                          .right_bound = bound(),
                          .alignment = static_cast<op::Sdpa::Alignment>(dice(0, 1))};
        if (round % 2 == 1) {
            settings.backward.emplace();
        }
        const std::int64_t heads = dice(1, 2);
        const std::int64_t depth = dice(1, 9);
        const Graph graph = plain::attention(dice.type(), {1, heads * dice(1, 2), dice(1, 400), depth},
                                             {1, heads, dice(1, 250), depth}, settings);
        expect_accepted(dice.scrambled(graph), dice.style());
    }
}

op::Sdpa with_inputs(std::initializer_list<const char*> names, op::Sdpa settings = {}) {
    for (const char* name : names) {
        settings.other_inputs.emplace_back(name, 0);
    }
    return settings;
}

const op::Sdpa with_fp8_scales =
    with_inputs({"descale_q", "descale_k", "descale_v", "scale_s", "descale_s", "scale_o"});

TEST(Reference, AttentionWithSinksAlibiAndScalesMatchesPlainLoops) {
    Dice dice;
    for (int round = 0; round < 90; ++round) {
        SCOPED_TRACE(round);
        op::Sdpa settings{.right_bound = 0, .alibi_mask = dice(0, 1) == 1};
        if (round % 6 == 1) {
            settings.backward.emplace();
        }
        settings = round % 3 == 2 ? with_fp8_scales : with_inputs({"sink_token"}, settings);
        const DataType type = round % 3 == 2 ? std::array{Fp8E4M3, Fp8E5M2}[dice(0, 1)] : dice.type();
        const std::int64_t depth = dice(1, 16);
        expect_accepted(
            plain::attention(type, {1, 4, dice(1, 60), depth}, {1, 2, dice(1, 200), depth}, settings),
            dice.style());
    }
}

TEST(Reference, CatchesAttentionThatOverlooksAFeature) {
    for (const op::Sdpa& settings :
         {with_inputs({"sink_token"}), with_fp8_scales, op::Sdpa{.right_bound = 0, .alibi_mask = true}}) {
        const Graph graph = plain::attention(settings.other("scale_o") ? Fp8E4M3 : BFloat16, {1, 4, 32, 64},
                                             {1, 4, 64, 64}, settings);
        const std::vector<plain::Trial> trials = plain::trials_of(graph);
        for (std::size_t i = 0; i < std::max<std::size_t>(settings.other_inputs.size(), 1); ++i) {
            Graph overlooked = graph;
            auto& sdpa = std::get<op::Sdpa>(overlooked.nodes[0].op);
            sdpa.alibi_mask = false;
            if (!sdpa.other_inputs.empty()) {
                sdpa.other_inputs[i].first = "overlooked";
            }
            const auto passes = [&](const plain::Trial& trial) {
                return compare(graph, trial.expected, views_of(plain::run(overlooked, trial.inputs)))
                    .matches();
            };
            EXPECT_FALSE(std::ranges::all_of(trials, passes)) << i << " of " << settings.other_inputs.size();
        }
    }
}

TEST(Reference, RopeMatchesPlainLoopsAndCatchesNarrowAngles) {
    Dice dice;
    for (int round = 0; round < 40; ++round) {
        SCOPED_TRACE(round);
        expect_accepted(dice.scrambled(plain::rope(dice.type(), {dice(1, 3), dice(1, 90), 2 * dice(1, 70)})),
                        dice.style());
    }
    const Graph graph = plain::rope(BFloat16, {4, 64});
    const plain::Trial late_positions = std::move(plain::trials_of(graph).at(1));
    const TensorData outputs =
        plain::run(graph, late_positions.inputs, {.fault = plain::Fault::InputsInTf32});
    EXPECT_FALSE(compare(graph, late_positions.expected, views_of(outputs)).matches());
}

TEST(Softmax, MatchesPlainLoopsOnAnyScores) {
    Dice dice;
    const std::vector<Fill> fills{
        {}, {UniformFill{-300, 300}}, {UniformFill{999, 1001}}, {ListFill{{0.1}}}, {ListFill{{0.1, 0.7}}}};
    for (int round = 0; round < 200; ++round) {
        SCOPED_TRACE(round);
        const Dims dims{dice(1, 3), dice(1, 3), round % 20 < 15 ? dice(2, 300) : 30'000};
        const Graph graph = dice.scrambled(plain::softmax(dice.type(), dims, dice(0, 1) == 1));
        expect_match(
            judge(graph, make_inputs(graph, round, {{0, fills[round % fills.size()]}}), dice.style()));
    }
}

TEST(Softmax, GivesKnownValuesAndZerosForAMaskedRow) {
    const Graph graph = plain::softmax(Double, {3, 2}, true);
    const Fill scores{ListFill{{0, std::log(3.0), -infinity, 1, -infinity, -infinity}}};
    const Arrays outputs = compute_reference(graph, make_inputs(graph, 1, {{0, scores}}));
    const std::array probabilities{0.25, 0.75, 0.0, 1.0, 0.0, 0.0};
    for (std::size_t i = 0; i < probabilities.size(); ++i) {
        EXPECT_DOUBLE_EQ(outputs.at(1).values[i], probabilities[i]);
        EXPECT_LT(outputs.at(1).errors[i], 1e-13);
    }
    EXPECT_DOUBLE_EQ(outputs.at(2).values[0], 2);
    EXPECT_DOUBLE_EQ(outputs.at(2).values[1], std::numbers::log2e);
    EXPECT_EQ(outputs.at(2).values[2], -infinity);
}

TEST(Softmax, CatchesFaults) {
    const Graph graph = plain::softmax(Float, {4, 500});
    for (const auto fault :
         {plain::Fault::DroppedTap, plain::Fault::InputsInTf32, plain::Fault::SumsInHalf}) {
        EXPECT_FALSE(judge(graph, make_inputs(graph), {.fault = fault}).matches()) << plain::faults[fault];
    }
}

TEST(Bounds, CarryThroughChainsWithNarrowIntermediatesAndThresholds) {
    using enum PointwiseMode;
    Dice dice;
    for (int round = 0; round < 100; ++round) {
        SCOPED_TRACE(round);
        Graph graph = plain::matmul(Float, {20, 30}, {30, 20});
        for (int link = 0; link < 3; ++link) {
            constexpr std::array modes{Add, Mul,     Div,     CmpGt,   Floor,   Exp,
                                       Log, ReluFwd, ReluBwd, TanhFwd, GeluFwd, SwishFwd};
            graph = plain::followed_by(graph, modes[dice(0, modes.size() - 1)],
                                       std::array{Float, Half, BFloat16, Fp8E4M3}[dice(0, 3)]);
        }
        expect_accepted(graph, dice.style());
    }
}

TEST(Bounds, AllowASumToStartFromALargeBias) {
    const Graph graph = plain::followed_by(plain::matmul(Float, {20, 500}, {500, 20}), PointwiseMode::Add);
    expect_match(
        judge(graph, make_inputs(graph, 1, {{3, {UniformFill{1e5, 2e5}}}}), {.takes_shortcuts = true}));
}

// Random roundings cancel. These do not.
TEST(Bounds, AllowForTermsThatAllRoundTheSameWay) {
    const Graph sum = plain::reduction(Float, op::Reduction::Mode::Add, {2, 100'000}, {2, 1});
    const Graph norm = plain::normalization(Float, plain::Norm::Rms, false, 2, 50'000);
    for (const Fill& fill :
         {Fill{ListFill{{0.1}}}, {ListFill{{0.1, 0.7, 0.3}}}, {UniformFill{1.001, 1.002}}}) {
        expect_match(judge(sum, make_inputs(sum, 1, {{0, fill}}), {}));
        expect_match(judge(norm, make_inputs(norm, 1, {{0, fill}}), {}));
    }
}

TEST(Bounds, FollowTheComputeType) {
    Graph graph = plain::matmul(Half, {8, 64}, {64, 8});
    const plain::Style in_half{.fault = plain::Fault::SumsInHalf};
    EXPECT_FALSE(judge(graph, make_inputs(graph), in_half).matches());
    graph.nodes[0].compute_type = Half;
    expect_accepted(graph, in_half);
}

TEST(ExactPass, CatchesNarrowedInputsThatTheBoundsMustLetThrough) {
    const Graph graph = plain::matmul(Float, {4, 20'000}, {20'000, 4});
    const plain::Style narrowed{.fault = plain::Fault::InputsInTf32};
    EXPECT_TRUE(judge(graph, make_inputs(graph), narrowed).matches());
    EXPECT_FALSE(judge(graph, plain::exact_inputs(graph), narrowed, {.pass = Pass::Exact}).matches());
}

TEST(ExactPass, CatchesASumThatIsNarrowedBeforeItsBias) {
    for (const DataType type : {Half, BFloat16}) {
        const Graph conv =
            plain::convolution(type, Direction::Forward, {1, 512, 3, 4}, {3, 512, 3, 3}, {1, 1});
        const Graph graph =
            plain::followed_by(plain::followed_by(conv, PointwiseMode::Add), PointwiseMode::ReluFwd);
        const TensorData inputs = plain::exact_inputs(graph);
        expect_match(judge(graph, inputs, {}, {.pass = Pass::Exact}));
        EXPECT_FALSE(
            judge(graph, inputs, {.fault = plain::Fault::InputsInTf32}, {.pass = Pass::Exact}).matches());
    }
}

TEST(Bounds, AllowGradientsFromSubnormalProbabilities) {
    op::Sdpa backward;
    backward.backward.emplace();
    const Graph graph = plain::attention(Half, {1, 1, 4, 16}, {1, 1, 25'000, 16}, backward);
    const Comparison comparison = judge(graph, make_inputs(graph), {.takes_shortcuts = true});
    expect_match(comparison);
    EXPECT_FALSE(comparison.is_weak());
}

TEST(ExactPass, AllowsLessThanOneStepOfTheOutput) {
    for (const std::int64_t terms : {1, 9, 4608, 100'000, 5'000'000}) {
        const Graph graph = plain::matmul(Float, {1, terms}, {terms, 1});
        const Arrays expected = compute_reference(graph, plain::exact_inputs(graph), {.pass = Pass::Exact});
        EXPECT_LE(expected.at(2).errors[0], format_of(Float).half_spacing(expected.at(2).values[0])) << terms;
    }
}

TEST(ExactPass, IsOnlyForSumsWhoseResultsStayTame) {
    const Graph product = plain::matmul(Float, {2, 2}, {2, 2});
    EXPECT_TRUE(has_exact_pass(plain::followed_by(product, PointwiseMode::ReluFwd)));
    EXPECT_FALSE(has_exact_pass(plain::followed_by(product, PointwiseMode::Exp)));
    EXPECT_FALSE(has_exact_pass(plain::pointwise(Float, PointwiseMode::Add, {4})));
}

TEST(Reference, TheSdpaSettingChoosesTheScaleAndTheLeftBound) {
    const auto output = [](const op::Sdpa& settings, SdpaMeaning meaning) {
        const Graph graph = plain::attention(Float, {1, 1, 9, 4}, {1, 1, 9, 4}, settings);
        const Arrays outputs = compute_reference(graph, make_inputs(graph), {meaning});
        return std::vector(outputs.at(3).values.begin(), outputs.at(3).values.end());
    };
    EXPECT_EQ(output({.left_bound = 3}, SdpaMeaning::Later),
              output({.scale_value = 1, .left_bound = 2}, SdpaMeaning::Earlier));
    EXPECT_NE(output({}, SdpaMeaning::Later), output({}, SdpaMeaning::Earlier));
    EXPECT_THROW(output({.left_bound = 0}, SdpaMeaning::Later), Error);
}

TEST(Reference, NamesWhatItLacks) {
    Graph graph = plain::attention(Half, {1, 1, 4, 4}, {1, 1, 4, 4}, {.alibi_mask = true});
    EXPECT_EQ(missing_feature(graph), "ALiBi in attention that is not causal from the top left");
    EXPECT_THROW(compute_reference(graph, make_inputs(graph)), Error);
    graph.nodes[0] = {.type = "FourierAttributes"};
    EXPECT_EQ(missing_feature(graph), "the op Fourier");
    graph.nodes[0] = {.type = "MatmullAttributes"};
    EXPECT_EQ(missing_feature(graph), "the op Matmull (did you mean \"MatmulAttributes\"?)");
}

TEST(Reference, HoldsOnlyTilesUnlessANodeIsReadWhole) {
    constexpr double few_tiles = 128 << 20;
    const Graph product = plain::matmul(Float, {1 << 20, 1}, {1, 1 << 20});
    EXPECT_LT(working_bytes(plain::followed_by(product, PointwiseMode::ReluFwd), 2), few_tiles);
    EXPECT_LT(working_bytes(plain::attention(Half, {1, 1, 1 << 16, 64}, {1, 1, 1 << 16, 64}), 2), few_tiles);
    // The tensors are tiny, but the box under one window is not.
    const Graph dilated =
        plain::convolution(Float, Direction::Forward, {1, 1, 1, 1}, {1, 1, 2, 2}, {1 << 20, 0, 1, 1 << 20});
    EXPECT_GT(working_bytes(dilated, 1), 0x1p40);
}

// Each is several tiles, or several slices of one.
TEST(Reference, MatchesPlainLoopsAcrossTiles) {
    using enum op::Resample::Mode;
    using enum plain::Norm;
    std::vector graphs{
        plain::followed_by(plain::matmul(Float, {700, 3}, {3, 600}), PointwiseMode::Add),
        plain::matmul(Float, {2, 5, 1700}, {1, 1700, 3}),
        plain::convolution(Float, Direction::Forward, {1, 4, 450, 300}, {6, 2, 2, 1}, {1, 2, 2, 2}),
        plain::convolution(Float, Direction::Forward, {1, 2, 1200}, {2, 2, 1000}, {3, 1}),
        plain::convolution(Float, Direction::Data, {1, 4, 450, 200}, {2, 2, 3, 2}, {1, 2, 2, 1}),
        plain::convolution(Float, Direction::Data, {1, 2, 9}, {600, 2, 3}, {1, 1, 2}),
        plain::convolution(Float, Direction::Weights, {3, 4, 50, 70}, {4, 2, 2, 3}, {1, 0, 2, 2}),
        plain::convolution(Float, Direction::Weights, {1, 300, 4}, {300, 300, 3}),
        plain::pooling(Float, MaxPool, {1, 2, 300, 250}, {3, 2}, {1, 1, 2}),
        plain::pooling(Float, AvgExcludePadding, {1, 1, 300, 250}, {2, 3}, {1, 1}),
        plain::reduction(Float, op::Reduction::Mode::Add, {300, 70, 4}, {1, 70, 1}),
        plain::attention(Float, {1, 2, 1100, 2}, {1, 1, 600, 2}, {.right_bound = 0})};
    for (const plain::Norm norm : {Batch, Layer, Rms}) {
        for (const bool backward : {false, true}) {
            graphs.push_back(plain::normalization(Float, norm, backward, 2, 40'000));
            graphs.push_back(plain::normalization(Float, norm, backward, 900, 50));
        }
    }
    Dice dice;
    for (const Graph& plain_graph : graphs) {
        SCOPED_TRACE(write_graph(plain_graph));
        Graph graph = dice.scrambled(plain_graph);
        if (auto* conv = std::get_if<op::Convolution>(&graph.nodes[0].op)) {
            conv->mode = op::Convolution::Mode::Flipped;
        }
        expect_match(judge(graph, make_inputs(graph), {}));
    }
}

}  // namespace
}  // namespace claimgate::numerics
