#pragma once

#include <string>

#include "graph/graph.hpp"

namespace claimgate::importing {

// Letters, digits and `_` from any text, fit for a folder's name and a case's id on every platform.
std::string plain_name(std::string_view text);
// Turns "log_softmax" into "LogSoftmax".
std::string camel_case(std::string_view words);

// The ops of a graph in a row, such as "ConvolutionFwdAddRelu"; or `label`, if they are many.
std::string topology_name(const Graph& graph, std::string_view label);

// What tells a case from its neighbours at a glance, such as "1x64x56x56_64x64x3x3_s2x2_float_nhwc".
std::string shape_name(const Graph& graph);

}  // namespace claimgate::importing
