#include "numerics/compare.hpp"

#include <gtest/gtest.h>

#include "graph/batches.hpp"
#include "numerics/inputs.hpp"
#include "plain/graphs.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::numerics {
namespace {

using Numbers = std::vector<double>;
using enum Tolerance::Rule;

const double nan = std::nan("");

class Compare : public testing::Test {
protected:
    Array array(const Numbers& values, double error = 0) const {
        Array result = Array::allocate(output.dims, packed_strides(output.dims));
        std::ranges::copy(values, result.values.begin());
        std::ranges::fill(result.errors, error);
        return result;
    }

    Arrays expecting(const Numbers& values, double error) const {
        Arrays arrays;
        arrays[output.uid] = array(values, error);
        return arrays;
    }

    TensorData holding(const Numbers& values) const {
        TensorData data;
        data[output.uid] = to_bytes(output, array(values));
        return data;
    }

    Comparison judge(const Numbers& expected, double error, const Numbers& actual,
                     const Tolerances& tolerances = {}) const {
        return compare(graph, expecting(expected, error), views_of(holding(actual)), tolerances);
    }

    Graph graph = plain::pointwise(DataType::Float, PointwiseMode::Identity, {2, 2});
    Tensor& output = graph.tensors[1];
};

TEST_F(Compare, DescribesTheWorstElementByItsLogicalIndex) {
    output.strides = {1, 5};
    EXPECT_TRUE(judge({1, 2, 3, 4}, 0.25, {1.25, 2, 3, 4}).matches());
    EXPECT_EQ(
        judge({1, 2, 3, 4}, 0.25, {1.5, 2, 5, 4}).mismatches.at(0).describe(),
        "tensor uid 1: 2 of 4 elements wrong; worst at [1, 0]: expected 3, actual 5, allowed error 0.25");
}

TEST_F(Compare, ANanPassesOnlyWhereNothingIsKnown) {
    EXPECT_FALSE(judge({1, 2, 3, 4}, 1e30, {1, nan, 3, 4}).matches());
    EXPECT_FALSE(judge({1, 2, 3, 4}, infinity, {1, nan, 3, 4}).matches());
    EXPECT_TRUE(judge({1, nan, 3, 4}, infinity, {1, nan, 3, 4}).matches());
    EXPECT_TRUE(judge({1, nan, 3, 4}, infinity, {1, 7, 3, 4}).matches());
}

TEST_F(Compare, AnUnwrittenElementFailsWhateverIsAllowed) {
    TensorData data = holding({1, 2, 3, 4});
    mark_unwritten(output.type, Marker::Lowest, std::span(data[1]).last(4));
    EXPECT_EQ(compare(graph, expecting({1, 2, 3, nan}, infinity), views_of(data)).mismatches.at(0).unwritten,
              1);
}

TEST_F(Compare, IsWeakIfZerosWouldPass) {
    EXPECT_FALSE(judge({1, 2, 3, 4}, 3.9, {1, 2, 3, 4}).is_weak());
    EXPECT_TRUE(judge({1, 2, 3, 4}, 4, {1, 2, 3, 4}).is_weak());
    EXPECT_TRUE(judge({0, 0, 0, 0}, 0, {0, 0, 0, 0}).is_weak());
    EXPECT_TRUE(judge({1, 2, 3, 4}, 0, {1, 2, 3, 4}, {{1, {Allclose, 0, 1}}}).is_weak());
    EXPECT_TRUE(judge({1, 2, 3, 4}, 0, {1, 2, 3, 4}, {{1, {.rule = Rms, .rms_threshold = 0.7}}}).is_weak());
}

TEST_F(Compare, AToleranceReplacesTheBounds) {
    EXPECT_TRUE(judge({1, 2, 3, 4}, 0, {1, 2, 3, 5}, {{1, {Allclose, 0.5, 0.125}}}).matches());
    EXPECT_FALSE(judge({1, 2, 3, 4}, 9, {1, 2, 4, 4}, {{1, {Allclose, 0.5, 0.125}}}).matches());
    const Numbers masked{1, 2, 3, -infinity};
    EXPECT_FALSE(judge(masked, 0, masked, {{1, {Allclose, 1, 1}}}).matches());
    EXPECT_TRUE(judge(masked, 0, masked, {{1, {AllcloseMatchingInfinities}}}).matches());
    EXPECT_FALSE(judge(masked, 0, {1, 2, 3, 4}, {{1, {AllcloseMatchingInfinities, 1, 1}}}).matches());
}

TEST_F(Compare, RmsIsRelativeToTheLargestMagnitudeOnEitherSide) {
    EXPECT_TRUE(judge({1, 2, 3, 4}, 0, {1, 2, 3, 5}, {{1, {.rule = Rms, .rms_threshold = 0.11}}}).matches());
    EXPECT_EQ(judge({1, 2, 3, 4}, 0, {1, 2, 3, 5}, {{1, {.rule = Rms, .rms_threshold = 0.09}}})
                  .mismatches.at(0)
                  .describe(),
              "tensor uid 1: relative RMS error 0.1, allowed 0.09; worst at [1, 1]: expected 4, actual 5");
    EXPECT_FALSE(judge({1, 2, 3, 4}, 0, {1, 2, 3, nan}, {{1, {.rule = Rms, .rms_threshold = 9}}}).matches());
}

TEST_F(Compare, IntegersIgnoreTolerances) {
    output.type = DataType::Int32;
    EXPECT_FALSE(judge({1, 2, 3, 4}, 0, {1, 2, 3, 5}, {{1, {Allclose, 2, 2}}}).matches());
}

TEST_F(Compare, GoldenDataKeepsTheBoundsOrFallsBackOnTheTable) {
    const auto passes = [&](double golden, const Array* reference, double actual) {
        Arrays expected;
        expected[1] = expect_golden(graph, output, holding({1, 2, 3, golden}).at(1), Box::whole(output.dims),
                                    reference);
        return compare(graph, expected, views_of(holding({1, 2, 3, actual}))).matches();
    };
    const Array reference = array({1, 2, 3, 4}, 0.25);
    EXPECT_TRUE(passes(4.25, &reference, 3.75));
    EXPECT_FALSE(passes(5, &reference, 4));
    EXPECT_TRUE(passes(4, nullptr, 4.00004));
    EXPECT_FALSE(passes(4, nullptr, 4.00006));
}

TEST_F(Compare, TilesThatLeaveSomethingOutAreAnError) {
    EXPECT_THROW(compare(graph, {}, views_of(holding({1, 2, 3, 4}))), Error);
}

TEST_F(Compare, AMissingOrShortOutputIsAnError) {
    const std::array<std::byte, 3> few{};
    EXPECT_THROW(compare(graph, expecting({1, 2, 3, 4}, 0), {}), Error);
    EXPECT_THROW(compare(graph, expecting({1, 2, 3, 4}, 0), {{1, few}}), Error);
}

}  // namespace
}  // namespace claimgate::numerics
