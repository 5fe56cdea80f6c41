#pragma once

#include <string>

#include "graph/graph.hpp"

namespace claimgate::python {

// The JSON from which python/claimgate/graph.py makes a Graph. Its types are resolved, and each node's ports
// and settings come from its op's table, in that order, so Python need not know hipDNN's spellings.
std::string describe(const Graph& graph);

// The JSON from which it makes an OnnxModel. Throws an sdk::Refusal.
std::string describe_as_onnx(const Graph& graph);

}  // namespace claimgate::python
