#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "numerics/reference/ops/traits.hpp"
#include "tensor/pass.hpp"

// The inputs on which real kernels of an op break. Each op lists its own, in its file in ops/.
namespace claimgate::numerics {

// One element that is to be drawn.
struct ElementDraw {
    std::int64_t index;  // In logical row-major order.
    double fraction;     // Random, in [0, 1).

    double between(double low, double high) const { return low + (high - low) * fraction; }
};

using Draw = std::function<double(const ElementDraw&)>;

// One run of a pass. Operands that it does not draw keep their ordinary values.
struct Round {
    Pass pass;
    std::string_view what;  // Follows "on", in a failure's message.
    std::vector<std::pair<Uid, Draw>> draws;
};

struct Stress {
    // The most useful come first, since a large graph gets only a few.
    std::vector<Round> rounds;
    // The inputs that hold data, and not lengths, statistics or settings.
    std::vector<Uid> operands;
    // A later node's round reaches an input through these. The result is about `gain` times one of them.
    std::vector<Uid> pass_through_inputs;
    double gain = 1;
    bool adds_those_inputs = false;  // So the result is small only if all of them are.
};

Stress stress_of(const Graph& graph, const Node& node, const EngineArithmetic& engine);

// The largest magnitude, up to `wanted`, that leaves some room in every type of the node's results.
double fitting_size_of_results(const NodeView& view, double wanted);
// Lowers `wanted` until it fits well within one tensor's type.
double fitting_size(const NodeView& view, Uid uid, double wanted);

// A size so small that a narrower type loses it, and at which these tensors' own types keep most digits.
double tiny_for(const NodeView& view, Uid operand);
// A round that draws that operand at that size.
Round tiny_values(const NodeView& view, Uid operand);

Draw uniform(double low, double high);

// Where the extreme of the `turn`th group of `length` elements goes: the last place, the first, and so
// inwards.
std::int64_t place_of_peak(std::int64_t turn, std::int64_t length);
// How many rounds it takes for `groups` groups to have a peak in every place, within reason.
std::int64_t rounds_for_peaks(std::int64_t groups, std::int64_t length);
// Rows of `length` in [low, high), each with one element at `peak`.
Draw rows_with_peak(std::int64_t length, std::int64_t first_turn, double low, double high, double peak);

// Minus infinity on the start of each row: nearly all of it, a half, a quarter or none, from row to row.
Draw rows_masked_at_the_start(std::int64_t length, double reach);

// For a convolution or a matmul of `terms` products of a and b.
Stress stress_of_products(const NodeView& view, Uid a, Uid b, std::int64_t terms);

// Past the largest half, so that a float which is narrowed on the way shows.
inline constexpr double beyond_half = 1e6;
// Past every stand-in for minus infinity but the true lowest number, such as -1e4 and -1e9.
inline constexpr double larger_than_mask_constants = 1e30;

}  // namespace claimgate::numerics
