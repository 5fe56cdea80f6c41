#pragma once

#include "programs/value.hpp"

// A comparison or a rounding turns a tiny error into a whole step, but so seldom that noise alone would miss
// it. So the noisy runs push such a node's operands as far as an engine's may lie.
namespace claimgate::programs {

// `results` are those of the exact run.
bool decides(const onnx::Node& node, std::span<const Value> results);

// `place` counts the node's operands, since two that are compared must go opposite ways.
Value pushed(const Value& operand, const onnx::Node& node, std::size_t place);

// Takes the push back out of a result, but leaves each decision that it changed.
void relax(Value& result, const onnx::Node& node);

}  // namespace claimgate::programs
