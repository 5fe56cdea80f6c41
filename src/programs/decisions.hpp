#pragma once

#include "programs/value.hpp"

// A comparison or a rounding turns a tiny error into a whole step, but so seldom that noise alone would miss
// it. So the noisy runs push such a node's operands as far as an engine's may lie.
namespace claimgate::programs {

// How a node's results may change by whole steps. They also do if they are integers or booleans.
struct Decision {
    bool compares = false;  // Its two operands.
    bool rounds = false;    // To whole reals.
    bool converts = false;  // To another type, which may be an integer's.
    bool is_inexact =
        false;  // It rounds a quotient or a threshold first, so even exact operands leave doubt.
    bool jumps = false;
    bool is_certain = false;                  // Its operands have the same errors, so those decide nothing.
    std::optional<std::int64_t> ranked_axis;  // Along which it orders elements. It may count from the end.
    bool leaves_ties_open = false;            // Equal elements may come in any order.
    std::optional<std::size_t> only_operand;  // If no other bears on the decision.
};

// Where the order of equal elements is open, gives them two different orders in the last two noisy runs.
void break_ties(Value& operand, const Decision& decision);

// `results` are those of the exact run.
bool decides(const Decision& decision, std::span<const Value> results);

// `place` counts the node's operands, since two that are compared must go opposite ways.
Value pushed(const Value& operand, const Decision& decision, std::size_t place);

// Takes the push back out of a result, but leaves each decision that it changed.
void relax(Value& result, const Decision& decision);

}  // namespace claimgate::programs
