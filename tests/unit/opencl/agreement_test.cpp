// The OpenCL reference against the CPU reference: the same values, and about the same bounds.
// CLAIMGATE_AGREEMENT_TREE names another tree to try than suite/.
#include <algorithm>
#include <cmath>
#include <iostream>

#include <gtest/gtest.h>

#include "catalog/case.hpp"
#include "catalog/discovery.hpp"
#include "graph/batches.hpp"
#include "graph/builder.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "numerics/reference/evaluation.hpp"
#include "opencl/ops.hpp"
#include "opencl/reference.hpp"
#include "os/system.hpp"
#include "plain/graphs.hpp"
#include "plain/trials.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::opencl {
namespace {

struct Agreement {
    std::int64_t elements = 0;
    std::int64_t unsound = 0;  // Where the device's interval leaves out some of the CPU's.
    double distance = 0;       // The largest between two values, over the device's bound.
    double log_widening = 0;   // Summed over the elements.

    void add(const numerics::Bounded& cpu, const numerics::Bounded& device) {
        if (std::isnan(cpu.value) || !(cpu.error < infinity)) {
            unsound += std::isfinite(device.error) && !std::isnan(device.value) ? 1 : 0;
            return;
        }
        ++elements;
        const double apart = cpu.value == device.value ? 0 : std::abs(cpu.value - device.value);
        // Results that are exact but for float64's own rounding may be so on one side only.
        const double noise = std::isinf(cpu.value) ? 0 : 1e-15 * std::abs(cpu.value);
        unsound += device.error + noise >= cpu.error * (1 - 1e-3) ? 0 : 1;
        distance = std::max(distance, apart <= noise ? 0 : apart / device.error);
        // A bound is as good as none once it has passed the value, and as good as exact far below a float's.
        const double floor = 1e-7 * std::abs(cpu.value) + 1e-30;
        const double ceiling = std::abs(cpu.value) + cpu.error + 1;
        log_widening += std::isinf(cpu.value)
                            ? 0
                            : std::log((std::min(device.error, ceiling) + floor) / (cpu.error + floor));
    }

    double widening() const {
        return elements == 0 ? 1 : std::exp(log_widening / static_cast<double>(elements));
    }
};

class AgreementTest : public testing::TestWithParam<Precision> {
protected:
    void SetUp() override {
        try {
            device_.emplace(choose_device(0), GetParam());
        } catch (const sdk::Refusal& refusal) {
            ASSERT_NE(os::environment_variable("CLAIMGATE_REQUIRE_ALL"), "1") << refusal.what();
            GTEST_SKIP() << "left out: " << refusal.what();
        }
        if (device_->is_wide() && !device_->info().has_double) {
            GTEST_SKIP() << "left out: the device has no float64";
        }
    }

    void TearDown() override {
        std::cout << sformat(
            "{} graphs; values at most {:.2g} bounds apart; bounds at most {:.3g} times as wide\n", graphs_,
            distance_, widening_);
    }

    bool takes(const Graph& graph) const { return !missing_feature(graph, *device_); }

    void expect_agreement(const Graph& graph, const TensorData& inputs,
                          const numerics::Settings& settings = {}) {
        const Arrays on_device = compute_reference(graph, views_of(inputs), settings, *device_);
        const bool has_doubles = std::ranges::count(graph.tensors, DataType::Double, &Tensor::type) > 0;
        for (const auto& [uid, cpu] : numerics::compute_reference(graph, inputs, settings)) {
            const Array& device = on_device.at(uid);
            Agreement agreement;
            for (std::int64_t i = 0; i < cpu.size(); ++i) {
                agreement.add(numerics::element(cpu, i), numerics::element(device, i));
            }
            EXPECT_EQ(agreement.unsound, 0);
            // A device with no more precision than the graph's may use its share of the bound.
            EXPECT_LE(agreement.distance, device_->is_wide() && !has_doubles ? 1e-6 : 0.5);
            EXPECT_LE(agreement.widening(), device_->is_wide() ? 1.5 : 6);
            distance_ = std::max(distance_, agreement.distance);
            widening_ = std::max(widening_, agreement.widening());
        }
        ++graphs_;
    }

    int graphs() const { return graphs_; }

private:
    std::optional<Device> device_;
    int graphs_ = 0;
    double distance_ = 0;
    double widening_ = 0;
};

TEST_P(AgreementTest, OnEveryCaseOfTheSuiteThatItTakes) {
    const auto tree =
        os::environment_variable("CLAIMGATE_AGREEMENT_TREE").value_or(CLAIMGATE_SOURCE_DIR "/suite");
    for (const Bundle& bundle : discover(tree).bundles) {
        const OpenBundle open(bundle);
        for (const CaseEntry& entry : open.entries()) {
            const Case subject = open.load(entry);
            if (subject.metadata.level() != Level::Full || subject.metadata.expected_rejection ||
                !takes(subject.graph)) {
                continue;
            }
            SCOPED_TRACE(subject.key);
            const json::Value* fills = subject.metadata.inputs;
            expect_agreement(subject.graph,
                             numerics::make_inputs(subject.graph, subject.metadata.seed,
                                                   fills != nullptr ? parse_fills(*fills) : Fills{}));
            if (numerics::has_exact_pass(subject.graph)) {
                expect_agreement(subject.graph, plain::exact_inputs(subject.graph), {.exact_sums = true});
            }
        }
    }
    EXPECT_GE(graphs(), 20);
}

// With `inexact`, the first operand is itself a rounded product, so that errors are inherited.
Graph pointwise_graph(PointwiseMode mode, bool inexact) {
    GraphBuilder builder;
    const Shape whole{.dims = {9, 40}};
    std::vector<Uid> operands{builder.input("a", whole), builder.input("b", {.dims = {1, 40}}),
                              builder.input("c", whole)};
    if (inexact) {
        operands[0] = builder.pointwise(PointwiseMode::Mul, {operands[0], builder.input("factor", whole)});
    }
    operands.resize(pointwise_signatures[mode].inputs);
    builder.output(builder.pointwise(mode, operands, {-0.25F, 0.5F, 0.1F, 1.5F, 0.7F, 2.0F, 1}), "y", whole);
    return builder.finish();
}

TEST_P(AgreementTest, OnEveryPointwiseMode) {
    for (const std::string_view word : pointwise_modes.words) {
        for (const bool inexact : {false, true}) {
            SCOPED_TRACE(sformat("{}, inexact: {}", word, inexact));
            const Graph graph = pointwise_graph(*pointwise_modes.find(word), inexact);
            expect_agreement(graph, numerics::make_inputs(graph));
        }
    }
}

TEST_P(AgreementTest, OnWorkThatTakesSeveralLaunches) {
    const Dims sequence{1, 2, 3000, 2};
    ASSERT_GT(2 * 3000 * 3000, scores_on_device);
    for (const Graph& graph :
         {plain::matmul(DataType::Float, {1100, 2}, {2, 1000}),
          plain::attention(DataType::Float, sequence, sequence, {.left_bound = 100, .right_bound = 0})}) {
        expect_agreement(graph, numerics::make_inputs(graph));
    }
}

INSTANTIATE_TEST_SUITE_P(Opencl, AgreementTest,
                         testing::Values(Precision::Double, Precision::CompensatedFloat),
                         [](const auto& test) {
                             return test.param == Precision::Double ? "Double" : "Float";
                         });

}  // namespace
}  // namespace claimgate::opencl
