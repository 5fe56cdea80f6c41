#include "numerics/reference/sampling.hpp"

#include <gtest/gtest.h>

#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "plain/graphs.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

// A sample with only the tiles that it must have, and one at random.
std::vector<Box> least_sample(const Graph& graph, const Grid& grid, const PartsOf& parts_of) {
    std::vector<Box> boxes;
    for (const std::int64_t number : choose_tiles(graph, grid, parts_of, 0, {.work = 1})) {
        boxes.push_back(grid[number]);
    }
    return boxes;
}

bool has_element(const std::vector<Box>& boxes, const Dims& index) {
    return std::ranges::any_of(boxes, [&](const Box& box) { return box.contains(index); });
}

TEST(Sampling, HasTheEndsAndBothSidesOfEachOverflow) {
    constexpr std::int64_t rows = 70'000;
    constexpr std::int64_t columns = 1 << 16;
    const Graph graph = plain::pointwise(DataType::Float, PointwiseMode::Neg, {rows, columns});
    const auto sample = least_sample(graph, Grid({rows, columns}, {1, 1 << 12}),
                                     [](const Box& tile) { return std::vector{Part{1, tile}}; });
    EXPECT_LT(sample.size(), 30);
    for (const std::int64_t offset : {0L, columns - 1, (rows - 1) * columns, rows * columns - 1}) {
        EXPECT_TRUE(has_element(sample, {offset / columns, offset % columns})) << offset;
    }
    for (const int power : {29, 30, 31, 32}) {
        const std::int64_t row = (std::int64_t{1} << power) / columns;
        EXPECT_TRUE(has_element(sample, {row, 0}) && has_element(sample, {row - 1, columns - 1})) << power;
    }
}

TEST(Sampling, HasTheTilesThatReadAcrossAnInputsOverflow) {
    constexpr std::int64_t rows = 50'000;
    constexpr std::int64_t depth = 1 << 14;
    const Graph graph = plain::matmul(DataType::Float, {rows, depth}, {depth, 2});
    const auto sample = least_sample(graph, Grid({rows, 2}, {8, 2}), [](const Box& tile) {
        return std::vector{Part{0, tile.with(1, {0, depth})}};
    });
    constexpr std::int64_t row = (1 << 29) / depth;
    EXPECT_TRUE(has_element(sample, {row, 0}) && has_element(sample, {row - 1, 0}));
}

TEST(Boxes, CoverAnyRangeInRowMajorOrder) {
    const Dims dims{3, 1, 4, 5};
    for (std::int64_t first = 0; first < product(dims); ++first) {
        for (std::int64_t end = first; end <= product(dims); ++end) {
            Offsets offsets;
            for (const Box& box : boxes_of(dims, {first, end})) {
                for (const std::int64_t offset : element_offsets(box.dims, packed_strides(dims))) {
                    offsets.push_back(offset_of(box.first, packed_strides(dims)) + offset);
                }
            }
            ASSERT_EQ(offsets, progression(end - first, 1, first));
        }
    }
}

TEST(OutputScan, AnIntegerIsUnwrittenOnlyIfItKeepsBothMarkers) {
    const Graph graph = plain::pointwise(DataType::UInt8, PointwiseMode::Identity, {4});
    using Bytes = std::array<std::uint8_t, 4>;
    const auto scanned = [](const Bytes& bytes) { return TensorViews{{1, std::as_bytes(std::span(bytes))}}; };
    OutputScan scan(graph);
    scan.scan(scanned({0, 255, 0, 7}), Marker::Lowest);
    scan.scan(scanned({0, 255, 255, 7}), Marker::Largest);
    Comparison comparison;
    scan.add_to(comparison);
    EXPECT_EQ(comparison.mismatches.at(0).describe(),
              "tensor uid 1: 1 of 4 elements never written; the first is at [2]");
}

}  // namespace
}  // namespace claimgate::numerics
