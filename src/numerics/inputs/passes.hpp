#pragma once

#include <functional>

#include "numerics/inputs/draw.hpp"
#include "numerics/reference/ops/stress.hpp"
#include "tensor/array.hpp"
#include "tensor/pass.hpp"

namespace claimgate::numerics {

// The inputs of one run of a graph.
struct InputSet {
    Pass pass;
    std::string_view what;  // Such as "scores in the hundreds".
    // Fills the inputs' buffers, or throws an Error if an op refuses these values. It borrows the graph.
    std::function<void(const TensorSpans&)> draw;
    bool is_last_resort = false;  // It runs only if no set but the first has given a verdict.
    Repeats repeats;
};

// Of the passes after `ordinary`, in their order. One that can show nothing new for the graph has none.
std::vector<InputSet> input_sets(const Graph& graph, std::uint64_t seed, const Fills& fills,
                                 const Settings& settings);

// Fills one input, within the range of its type.
void generate(const Tensor& tensor, const Draw& draw, const Random& random, std::span<std::byte> bytes);

// A pass that is meant to stay finite may still overflow somewhere, and then kernels rightly differ. This
// leaves such elements unjudged.
void exclude_overflowing_elements(DataType type, Pass pass, Array& expected);

}  // namespace claimgate::numerics
