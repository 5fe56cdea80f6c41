#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "graph/graph.hpp"
#include "numerics/array.hpp"
#include "numerics/settings.hpp"

namespace claimgate::numerics {

// What the reference would need for this graph and lacks, such as "the op Gather".
std::optional<std::string> missing_feature(const Graph& graph);

// No less than the bytes that one pass holds at once: input images, the reference's work and its result.
// An engine's buffers come on top. Saturates instead of overflowing.
std::uint64_t peak_memory(const Graph& graph);

// Each output in float64, with the error that a correct kernel may make in each element. Throws an Error
// if a feature is missing, or an input is out of its op's domain.
Arrays compute_reference(const Graph& graph, const Images& inputs, const Settings& settings = {});

}  // namespace claimgate::numerics
