#pragma once

#include <map>

#include "graph/graph.hpp"

namespace claimgate::numerics {

// The integer inputs that name positions along an axis, each with the extent of that axis: a gather's
// indices, and class targets or lengths that are compared with a gen_index. A correct kernel may crash on
// other values.
std::map<Uid, std::int64_t> index_inputs(const Graph& graph);

}  // namespace claimgate::numerics
