#pragma once

#include "graph/graph.hpp"
#include "tensor/buffer.hpp"

// The parts of an input's buffer that are no operand: the gaps between strided or ragged elements, and a
// cache past its length. In use they hold whatever was there before, so multiplying them by zero is not
// enough.
namespace claimgate::numerics {

bool has_unread_elements(const Graph& graph);
// Sets them to NaN, once all inputs are drawn. Throws an Error if an op refuses a length.
void poison_unread_elements(const Graph& graph, const TensorSpans& buffers);

}  // namespace claimgate::numerics
