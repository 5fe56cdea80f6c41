#pragma once

#include "graph/graph.hpp"
#include "numerics/compare/comparer.hpp"
#include "tensor/array.hpp"

namespace claimgate::numerics {

// A box of a golden output as the expected values. They keep the bounds of `reference`, the result for the
// same inputs. Where that has none, or there is no reference, upstream's table applies.
Array expect_golden(const Graph& graph, const Tensor& output, std::span<const std::byte> bytes,
                    const Box& box, const Array* reference);

// Whether these inputs explain a NaN in that output: one is not finite, or the reference gives NaN too.
bool accounts_for_nan(const Graph& graph, const TensorData& inputs, Uid output);

// Judges golden outputs by the reference. In an output with batches, a stored NaN marks padding.
class GoldenComparer {
public:
    GoldenComparer(const Graph& graph, TensorViews outputs, const Tolerances& tolerances)
        : graph_(graph), outputs_(std::move(outputs)), comparer_(graph, outputs_, tolerances) {}

    void add(Uid uid, const Box& box, const Array& reference);
    Comparison finish(bool is_sample = false) const { return comparer_.finish(is_sample); }

private:
    const Graph& graph_;
    TensorViews outputs_;
    Comparer comparer_;
};

}  // namespace claimgate::numerics
