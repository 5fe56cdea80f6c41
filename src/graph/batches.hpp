#pragma once

#include "graph/graph.hpp"
#include "tensor/buffer.hpp"
#include "tensor/fills.hpp"

// A ragged tensor's size and layout follow from the values of other inputs, and so do an output's live rows.
// They are settled once for a case, before any other buffer is made, and hold through all its passes.
namespace claimgate {

inline constexpr std::int64_t max_batches = 1 << 20;

bool has_batches(const Graph& graph);

// The inputs that hold their offsets and lengths. Like the next two, it throws an Error for any that is
// unfit.
std::vector<const Tensor*> batch_inputs(const Graph& graph);

// Sets Tensor::batches and Tensor::pinned_values, from the contents of batch_inputs().
void lay_out_batches(Graph& graph, const TensorViews& stored);
// The same from their fills. Those that have none are made to agree with the others, or drawn from the seed.
void lay_out_batches(Graph& graph, std::uint64_t seed, const Fills& fills);

}  // namespace claimgate
