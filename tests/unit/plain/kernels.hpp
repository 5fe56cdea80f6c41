#pragma once

#include "base/spelling.hpp"
#include "graph/graph.hpp"
#include "tensor/buffer.hpp"

// An engine made of plain loops, which can compute in many correct ways and with many known bugs. It
// shares only the number formats with the reference, and runs the graphs of plain/graphs.hpp.
namespace claimgate::plain {

enum class Order { Forward, Backward, SixteenLanes, Pairwise, Ascending };

enum class Fault {
    None,
    AllZeros,
    OneElement,  // It takes the value of the one before it.
    UnwrittenTail,
    DroppedTap,  // Or the last term of any other sum.
    DroppedChannel,
    ShiftedPadding,
    CausalOffByOne,
    MissingEpsilon,
    InputsInTf32,
    InputsInBFloat16,
    SumsInHalf,
    SumsInBFloat16,
};

inline constexpr auto faults = spell<Fault>(
    "fault", "none", "all zeros", "one wrong element", "unwritten tail", "dropped last tap or term",
    "dropped last channel", "shifted padding", "causal mask off by one", "missing epsilon",
    "inputs rounded to tf32", "inputs rounded to bfloat16", "sums in half", "sums in bfloat16");

struct Style {
    Order order = Order::Forward;
    // Fuses multiply-adds, starts sums from a following addend, keeps virtual tensors wide, takes variance
    // by Welford's running mean, and rounds probabilities before it normalises them.
    bool takes_shortcuts = false;
    Fault fault = Fault::None;
};

// Every combination without a fault.
std::vector<Style> correct_styles();

TensorData run(const Graph& graph, const TensorData& inputs, const Style& style = {});

}  // namespace claimgate::plain
