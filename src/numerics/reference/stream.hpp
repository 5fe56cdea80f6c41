#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "graph/graph.hpp"
#include "numerics/reference/evaluation.hpp"

namespace claimgate::numerics {

// What the reference would need for this valid graph and lacks, such as "the op Topk".
std::optional<std::string> missing_feature(const Graph& graph);

// The bytes of one buffer for each tensor that is not virtual.
double tensor_bytes(const Graph& graph);
// About the most that stream_reference() holds at once, on so many cores.
double working_bytes(const Graph& graph, int cores);

// The multiply-adds of the graph's convolutions, matmuls and attention.
double multiply_adds(const Graph& graph);
// Those of them that a sample needs in full: for nodes that others read whole, and for saved inputs.
double unsampled_multiply_adds(const Graph& graph);

// Whether the reference has all that it needs, and takes under about a second.
bool has_quick_reference(const Graph& graph);

// Gives `sink` each output a tile at a time, in float64 and with the error that a correct kernel may make in
// each element. Throws an Error if a feature is missing, or an input is out of its op's domain.
void stream_reference(const Graph& graph, const TensorViews& inputs, const Settings& settings,
                      const TileSink& sink, const Sampling* sampling = nullptr);
// Throws the same, and computes as little as it can.
void check_domains(const Graph& graph, const TensorViews& inputs, const Settings& settings);

// The outputs whole, for a small graph. `stream` gives their tiles to the sink that it is passed.
Arrays collect(const Graph& graph, const std::function<void(const TileReader&)>& stream);
Arrays compute_reference(const Graph& graph, const TensorData& inputs, const Settings& settings = {});

}  // namespace claimgate::numerics
