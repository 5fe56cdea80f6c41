#pragma once

#include "graph/graph.hpp"

namespace claimgate {

// The dims of a normalisation's tensors: with an entry for each row of x, and for each column.
struct RowsAndColumns {
    Dims rows, columns;
};
// Throws an Error unless x has so many axes.
RowsAndColumns split_at_last_axes(const Dims& x, std::int64_t normalized_axes);

// Throws an Error unless the node's tensors and settings fit each other. Extents must be positive.
void check_shapes(const Graph& graph, std::size_t node);

// The same, but a tensor with no dims gets those that follow from the node's main operands.
void infer_shapes(Graph& graph, std::size_t node);

using TensorAxis = std::pair<Uid, std::size_t>;  // A tensor, and an axis of it.

// The pairs of axes that the same rule takes for one number, as far as the node is valid.
std::vector<std::pair<TensorAxis, TensorAxis>> tied_axes(const Graph& graph, std::size_t node);

}  // namespace claimgate
