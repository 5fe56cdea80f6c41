// The reference with its products on an OpenCL device, against the same on the CPU.
#include <atomic>

#include <gtest/gtest.h>

#include "numerics/inputs.hpp"
#include "numerics/reference.hpp"
#include "opencl/device.hpp"
#include "os/system.hpp"
#include "plain/graphs.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::opencl {
namespace {

using numerics::Matrix;

struct CountingDevice final : numerics::Multiplier {
    Device device{choose_device(0)};
    std::atomic<std::size_t> largest = 0;

    void multiply(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c,
                  numerics::Update update) override {
        largest = std::max(largest.load(), c.rows.size() * c.columns.size() * a.columns.size());
        device.multiply(a, b, c, update);
    }
};

std::vector<Graph> graphs_with_products() {
    using enum op::Convolution::Direction;
    constexpr DataType half = DataType::Half;
    op::Sdpa backward{.right_bound = 0};
    backward.backward.emplace();
    return {plain::matmul(DataType::Float, {2, 37, 1601}, {1, 1601, 19}),
            plain::convolution(half, Forward, {2, 18, 9, 11}, {34, 9, 3, 3}, {1, 1}),
            plain::convolution(half, Data, {2, 18, 19, 21}, {33, 18, 3, 3}, {1, 1, 2}),
            plain::convolution(half, Weights, {2, 18, 9, 11}, {33, 18, 3, 3}, {2, 0, 1, 2}),
            plain::attention(half, {1, 4, 45, 20}, {1, 2, 600, 20}),
            plain::attention(half, {1, 2, 70, 20}, {1, 2, 70, 20}, backward)};
}

TEST(Opencl, GivesTheValuesAndBoundsOfTheCpu) {
    std::optional<CountingDevice> device;
    try {
        device.emplace();
    } catch (const sdk::Refusal& refusal) {
        ASSERT_NE(os::environment_variable("CLAIMGATE_REQUIRE_ALL"), "1") << refusal.what();
        GTEST_SKIP() << "left out: " << refusal.what();
    }
    for (const Graph& graph : graphs_with_products()) {
        SCOPED_TRACE(graph.nodes.front().type);
        const TensorData inputs = numerics::make_inputs(graph);
        device->largest = 0;
        const Arrays on_device = numerics::compute_reference(graph, inputs, {.multiplier = &*device});
        EXPECT_GT(device->largest, 50'000U) << "a small product stays on the CPU";
        for (const auto& [uid, cpu] : numerics::compute_reference(graph, inputs)) {
            for (std::int64_t i = 0; i < cpu.size(); ++i) {
                ASSERT_NEAR(on_device.at(uid).values[i], cpu.values[i], 1e-6 * cpu.errors[i]);
                ASSERT_NEAR(on_device.at(uid).errors[i], cpu.errors[i], 1e-6 * cpu.errors[i] + 1e-12);
            }
        }
    }
}

}  // namespace
}  // namespace claimgate::opencl
