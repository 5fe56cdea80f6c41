#include <algorithm>

#include "base/overloaded.hpp"
#include "numerics/compare.hpp"

namespace claimgate::numerics {
namespace {

constexpr double for_anything_else = 1e-3;

// By the type of the output.
struct Row {
    double single, half, bfloat16;

    double operator[](DataType type) const {
        switch (type) {
        case DataType::Double:
        case DataType::Float:
            return single;
        case DataType::Half:
            return half;
        case DataType::BFloat16:
            return bfloat16;
        default:
            return for_anything_else;
        }
    }
};

Row convolution_row(op::Convolution::Direction direction) {
    constexpr std::array<Row, 3> rows{{{1e-5, 1e-1, 1e-1}, {8.5e-6, 2e-2, 2e-2}, {2e-4, 2e-1, 2e-1}}};
    return rows[static_cast<std::size_t>(direction)];
}

Row row_of(const Node& node) {
    constexpr Row products{1e-5, 1e-2, 1e-2};
    constexpr Row elementwise{1e-5, 1e-3, 1e-2};
    constexpr Row layernorm{1e-4, 1e-3, 1e-2};
    constexpr Row statistics{4e-3, 4e-3, 8e-3};
    constexpr Row others{for_anything_else, for_anything_else, for_anything_else};
    return std::visit(
        Overloaded{
            [](const op::Convolution& conv) { return convolution_row(conv.direction); },
            [&](const op::Matmul&) { return products; }, [&](const op::Sdpa&) { return products; },
            [&](const op::Pointwise&) { return elementwise; },
            [&](const op::Resample&) { return elementwise; },
            [](const op::BatchnormInference& norm) {
                return norm.epsilon ? Row{2e-4, 8e-4, 7e-3} : Row{2e-4, 5e-4, 8e-3};
            },
            [&](const op::BatchnormTraining&) { return statistics; },
            [](const op::BatchnormBackward&) { return Row{2e-3, 4e-4, 3e-3}; },
            [&](const op::Layernorm&) { return layernorm; },
            [&](const op::LayernormBackward&) { return layernorm; },
            [&](const op::RmsNorm&) { return statistics; },
            [&](const op::RmsNormBackward&) { return statistics; },
            [](const op::Reduction&) { return Row{1e-5, 1e-2, 5e-2}; },
            [&](const auto&) { return node.type.starts_with("MoeGroupedMatmul") ? products : others; }},
        node.op);
}

}  // namespace

Tolerance upstream_tolerance(const Graph& graph, const Tensor& output) {
    double largest = 0;
    for (const Node& node : graph.nodes) {
        largest = std::max(largest, row_of(node)[output.type]);
    }
    return {Tolerance::Rule::AllcloseMatchingInfinities, largest, largest};
}

}  // namespace claimgate::numerics
