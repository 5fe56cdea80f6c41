#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "tensor/buffer.hpp"

// What an output's buffer holds before a kernel runs, which shows what the kernel did not write.
namespace claimgate::numerics {

// A type of 16 bits or more with a NaN is marked with one that no arithmetic produces. Any other is marked
// with one of its ends. That may be the right result, so the kernel runs once on each.
enum class Marker { Lowest, Largest };

bool has_spare_nan(DataType type);
// The markers that the graph's outputs need. Each takes one run.
std::vector<Marker> markers_for(const Graph& graph);

void mark_unwritten(DataType type, Marker marker, std::span<std::byte> bytes);
bool holds_marker(DataType type, Marker marker, const std::byte* element);

// The offset, in elements, of the first gap between a tensor's elements that is no longer as it was marked.
std::optional<std::int64_t> first_changed_gap(const Tensor& tensor, Marker marker,
                                              std::span<const std::byte> bytes);

}  // namespace claimgate::numerics
