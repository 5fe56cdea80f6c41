#include <gtest/gtest.h>

#include "graph/builder.hpp"
#include "numerics/inputs.hpp"
#include "numerics/reference.hpp"

namespace claimgate::numerics {
namespace {

Graph ending_in(GraphBuilder& builder, Uid result) {
    builder.output(result, "y", {DataType::Float, builder[result].dims});
    return builder.finish();
}

// With the fewest lines that are original, or nothing if none repeats.
std::optional<std::int64_t> expect_same_reference_from_repeats(const Graph& graph) {
    const InputSet exact = input_sets(graph, 1, {}, {}).front();
    TensorData inputs = allocate(graph.inputs());
    exact.draw(spans_of(inputs));
    const Arrays whole = compute_reference(graph, inputs, {.pass = Pass::Exact});
    for (const auto& [uid, array] :
         compute_reference(graph, inputs, {.pass = Pass::Exact, .repeats = &exact.repeats})) {
        EXPECT_TRUE(std::ranges::equal(array.values, whole.at(uid).values));
        EXPECT_TRUE(std::ranges::equal(array.errors, whole.at(uid).errors));
    }
    return exact.repeats.empty()
               ? std::nullopt
               : std::optional(std::ranges::min(exact.repeats, {}, &Repeat::distinct).distinct);
}

TEST(Repeats, GiveTheWholeReferenceOfAMatmulWithGapsAndATail) {
    GraphBuilder builder;
    const Uid a = builder.input("a", {DataType::Float, {2, 300, 290}, {90'000, 1, 303}});
    const Uid b = builder.input("b", {DataType::BFloat16, {1, 290, 310}});
    const Uid bias = builder.input("bias", {DataType::Float, {1, 1, 310}});
    const Uid sum = builder.pointwise(PointwiseMode::Add, {builder.matmul(a, b), bias});
    EXPECT_GE(expect_same_reference_from_repeats(
                  ending_in(builder, builder.pointwise(PointwiseMode::ReluFwd, {sum}))),
              16);
}

TEST(Repeats, GiveTheWholeReferenceOfEachConvolution) {
    using enum op::Convolution::Direction;
    for (const std::int64_t groups : {1, 2}) {
        const Shape x{DataType::Float, {40, 70, 9, 9}};
        const Shape w{DataType::Float, {72, 70 / groups, 3, 3}};
        const Shape y{DataType::Float, {40, 72, 9, 9}};
        for (const auto& [direction, first, second, made] :
             {std::tuple(Forward, x, w, y), {Data, y, w, x}, {Weights, x, y, w}}) {
            GraphBuilder builder;
            const Uid one = builder.input("one", first);
            const Uid other = builder.input("other", second);
            const Uid result =
                builder.convolution(direction, one, other, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, made);
            EXPECT_EQ(expect_same_reference_from_repeats(ending_in(builder, result)).has_value(),
                      groups == 1 || direction != Weights);
        }
    }
}

TEST(Repeats, LeaveAnInputThatHasTwoUsesAlone) {
    GraphBuilder builder;
    const Uid a = builder.input("a", {DataType::Float, {400, 400}});
    EXPECT_FALSE(expect_same_reference_from_repeats(ending_in(builder, builder.matmul(a, a))));
}

}  // namespace
}  // namespace claimgate::numerics
