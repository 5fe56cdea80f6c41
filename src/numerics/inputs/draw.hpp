#pragma once

#include <cstdint>
#include <set>

#include "graph/graph.hpp"
#include "numerics/settings.hpp"
#include "tensor/buffer.hpp"
#include "tensor/fills.hpp"
#include "tensor/generate.hpp"

namespace claimgate::numerics {

inline constexpr std::uint64_t default_seed = 42;

// Fills the buffer of each of the graph's inputs. What is drawn from the seed is the same on every platform.
// Inputs that must agree with others (saved statistics, pooling indices, attention's output) are computed
// from those, unless they have a fill. Those in `given` are not drawn. Throws an Error if a fill does not
// suit its tensor.
void draw_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills, const Settings& settings,
                 const TensorSpans& buffers, const std::set<Uid>& given = {});

// Draws the inputs into new buffers.
TensorData make_inputs(const Graph& graph, std::uint64_t seed = default_seed, const Fills& fills = {},
                       const Settings& settings = {});

// Throws the Error that make_inputs() or the reference would for these inputs. Whether an op refuses a value
// shows only by computing it, which is done if the graph has a quick reference.
void check_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills);

// The default fill, for an input whose role asks for no other.
UniformFill fill_for(DataType type);

// Fills views from their owners, and replaces the inputs that a forward pass would have saved for a backward
// node with what that pass gives. Those with a recipe in `fills` are kept, and so is everything if the
// reference lacks a feature.
void derive_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills, const Settings& settings,
                   const TensorSpans& buffers);

// Whether the graph has a convolution, matmul, sum or pooling, and no op that integers would upset.
bool has_exact_pass(const Graph& graph);
// For such a graph, integers on which every partial sum is exact in the engine's arithmetic.
void draw_exact_inputs(const Graph& graph, std::uint64_t seed, const EngineArithmetic& engine,
                       const TensorSpans& buffers, const Repeats& repeats = {});
// The lines of a large product's operands that those inputs can repeat, and still give every term a turn.
Repeats exact_repeats(const Graph& graph, std::uint64_t seed, const EngineArithmetic& engine,
                      const std::set<Uid>& fixed);
// How many seeds it takes to give every term a turn, where that arithmetic leaves room for only a few at
// once.
int exact_rounds(const Graph& graph, const EngineArithmetic& engine);
inline constexpr int most_exact_rounds = 64;  // With so many, some terms may get no turn.

}  // namespace claimgate::numerics
