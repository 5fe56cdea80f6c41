#include "numerics/reference/gemm/gemm.hpp"

#include <random>

#include <gtest/gtest.h>

#include "os/cpu.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"

// The widest kernels as generic vectors, so that they are tested on any processor.
#pragma GCC diagnostic ignored "-Wpsabi"
#include "numerics/reference/gemm/kernel_template.hpp"

namespace claimgate::numerics {
namespace {

std::vector<Kernels> runnable_kernels() {
    std::vector<Kernels> all{portable_kernels, Avx512Kernels::kernels};
    if (os::widest_vector_unit() >= os::VectorUnit::Avx2) {
        all.push_back(avx2_kernels);
    }
    if (os::widest_vector_unit() >= os::VectorUnit::Avx512) {
        all.push_back(avx512_kernels);
    }
    return all;
}

// Small integers, so that every order of summation gives the same result.
struct RandomMatrix {
    RandomMatrix(std::int64_t height, std::int64_t width, std::mt19937& dice) : values(height * width) {
        const auto layout = dice() % 3;
        rows = progression(height, layout == 0 ? 1 : width);
        columns = progression(width, layout == 0 ? height : 1);
        if (layout == 2) {
            std::ranges::shuffle(columns, dice);
        }
        std::ranges::generate(values, [&] { return static_cast<double>(dice() % 19) - 9; });
    }

    double& operator()(std::int64_t i, std::int64_t j) { return values[rows[i] + columns[j]]; }
    Matrix<const double> view() const { return {values.data(), rows, columns}; }

    std::vector<double> values;
    Offsets rows;
    Offsets columns;
};

TEST(Gemm, EveryWidthMatchesPlainLoopsAcrossBlockEdges) {
    std::mt19937 dice(1);
    const std::vector<Dims> shapes{{1, 1, 1},   {6, 32, 8},    {7, 33, 257}, {13, 129, 5},
                                   {800, 3, 9}, {12, 64, 600}, {5, 7, 0},    {20, 260, 30}};
    for (const Kernels& kernels : runnable_kernels()) {
        for (int round = 0; round < 32; ++round) {
            const Dims& shape = shapes[round % shapes.size()];
            RandomMatrix a(shape[0], shape[2], dice);
            RandomMatrix b(shape[2], shape[1], dice);
            RandomMatrix c(shape[0], shape[1], dice);
            RandomMatrix expected = c;
            const Update update = dice() % 2 == 0 ? Update::Overwrite : Update::Accumulate;
            for (std::int64_t i = 0; i < shape[0] * shape[1]; ++i) {
                double& sum = expected(i / shape[1], i % shape[1]);
                sum = update == Update::Accumulate ? sum : 0;
                for (std::int64_t k = 0; k < shape[2]; ++k) {
                    sum += a(i / shape[1], k) * b(k, i % shape[1]);
                }
            }
            gemm(a.view(), b.view(), {c.values.data(), c.rows, c.columns}, update, kernels);
            ASSERT_EQ(c.values, expected.values)
                << describe(shape) << " in tiles of " << kernels.tile_columns;
        }
    }
}

TEST(Gemm, RowNormsMatchPlainLoops) {
    std::mt19937 dice(2);
    for (int round = 0; round < 30; ++round) {
        RandomMatrix matrix(1 + round * 11, 1 + round * 3, dice);
        std::vector<Norms> norms(matrix.rows.size());
        add_row_norms(matrix.view(), norms);
        for (std::int64_t i = 0; i < std::ssize(norms); ++i) {
            Norms expected;
            for (std::int64_t j = 0; j < std::ssize(matrix.columns); ++j) {
                expected.add(std::abs(matrix(i, j)));
            }
            ASSERT_EQ(std::tie(norms[i].sum, norms[i].squares, norms[i].largest),
                      std::tie(expected.sum, expected.squares, expected.largest));
        }
    }
}

TEST(Kernels, RowOperationsMatchTheCLibraryAtEveryLength) {
    std::mt19937 dice(3);
    for (const Kernels& kernels : runnable_kernels()) {
        for (std::int64_t count = 1; count < 100; ++count) {
            std::vector<double> values(count + 1);
            std::ranges::generate(values,
                                  [&] { return std::uniform_real_distribution(-700.0, 700.0)(dice); });
            const std::vector<double> before = values;
            EXPECT_EQ(kernels.maximum(values.data(), count),
                      std::ranges::max(std::span(before).first(count)));
            kernels.exponentiate(values.data(), count, 2);
            for (std::int64_t i = 0; i < count; ++i) {
                ASSERT_NEAR(values[i] / std::exp(before[i] - 2), 1, 0x1p-50);
            }
            EXPECT_EQ(values.back(), before.back());
        }
        std::array edges{-infinity, -800.0, 0.0, 800.0, std::nan("")};
        kernels.exponentiate(edges.data(), edges.size(), 0);
        EXPECT_EQ((std::array{edges[0], edges[1], edges[2], edges[3]}),
                  (std::array{0.0, 0.0, 1.0, infinity}));
        EXPECT_TRUE(std::isnan(edges[4]));
    }
}

}  // namespace
}  // namespace claimgate::numerics
