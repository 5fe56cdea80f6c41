#include "search/extents.hpp"

#include <gtest/gtest.h>

#include "graph/builder.hpp"

namespace claimgate::search {
namespace {

Graph of_two(const Dims& first, const Dims& second, const std::function<Uid(GraphBuilder&)>& add) {
    GraphBuilder builder;
    builder.input("first", {.dims = first});
    builder.input("second", {.dims = second});
    builder.output(add(builder), "result", DataType::Float);
    return builder.finish();
}

std::string dims_after(const Graph& graph, const char* name, std::int64_t value) {
    const Extents extents(graph);
    const Extent* extent = extents.find(name);
    const std::optional<Graph> resized = extent != nullptr ? extents.with(*extent, value) : std::nullopt;
    const Graph shown = resized.value_or(Graph());
    std::vector<std::string> all;
    all.reserve(shown.tensors.size());
    for (const Tensor& tensor : shown.tensors) {
        all.push_back(join(tensor.dims, "x"));
    }
    return join(all, " ");
}

TEST(Extents, MoveEveryAxisThatIsTiedToThem) {
    const Graph matmul = of_two({5, 2, 3}, {1, 3, 4}, [](GraphBuilder& to) { return to.matmul(0, 1); });
    const Graph square = of_two({3, 3}, {3, 3}, [](GraphBuilder& to) { return to.matmul(0, 1); });
    const Graph sum =
        of_two({2, 3}, {1, 3}, [](GraphBuilder& to) { return to.pointwise(PointwiseMode::Add, {0, 1}); });
    const Graph grouped = of_two({1, 4, 9}, {6, 2, 3}, [](GraphBuilder& to) {
        return to.convolution(op::Convolution::Direction::Forward, 0, 1,
                              Window{Dims{3}, Dims{1}, Dims{1}, Dims{1}, Dims{1}});
    });
    struct Row {
        const Graph& graph;
        const char* name;
        const char* dims;  // With that extent at 7.
    };
    for (const auto& [graph, name, dims] :
         {Row{matmul, "K", "5x2x7 1x7x4 5x2x4"}, Row{matmul, "N", "5x2x3 1x3x7 5x2x7"},
          Row{matmul, "batch", "7x2x3 1x3x4 7x2x4"}, Row{square, "M", "7x3 3x3 7x3"},
          Row{sum, "axis 0", "7x3 1x3 7x3"}, Row{sum, "axis 1", "2x7 1x7 2x7"},
          Row{grouped, "W", "1x4x7 6x2x3 1x6x7"}, Row{grouped, "groups", "1x14x9 21x2x3 1x21x9"},
          Row{grouped, "filter W", "1x4x9 6x2x7 1x6x5"}, Row{grouped, "stride W", "1x4x9 6x2x3 1x6x2"}}) {
        EXPECT_EQ(dims_after(graph, name, 7), dims) << name;
    }
}

}  // namespace
}  // namespace claimgate::search
