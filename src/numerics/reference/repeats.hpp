#pragma once

#include <set>

#include "graph/graph.hpp"
#include "tensor/array.hpp"
#include "tensor/layout.hpp"
#include "tensor/random.hpp"

// If the columns of b are copies of a few, then so are those of a b. So on such inputs, the reference knows
// every element of a large product from a small one. An engine does not know of the copies, and does all the
// work.
namespace claimgate::numerics {

// An axis that a product's result shares with just one of its operands. A line is all that has one index
// there.
struct Repeat {
    Uid operand;
    std::size_t operand_axis;
    Uid result;
    std::size_t result_axis;
    std::int64_t distinct = 0;  // So many lines at the start are original.
    Offsets originals;          // For each line, the one that it is a copy of.
};

using Repeats = std::vector<Repeat>;

// For a matmul or a convolution, with at least `least_distinct` lines on each axis, and none in the `fixed`
// inputs. Empty if the product is small, or would still be very large.
Repeats repeats_for(const Graph& graph, const Node& node, const std::set<Uid>& fixed,
                    std::int64_t least_distinct, const Random& random);

// Overwrites the lines of the operand that are copies.
void copy_lines(const Tensor& operand, const Repeat& repeat, std::span<std::byte> bytes);

// A box of the result, from an array of the original lines. On other axes, that array starts at `first`.
Array repeated(const Array& originals, const Dims& first, const Repeats& repeats, const Box& box,
               const Dims& order);

}  // namespace claimgate::numerics
