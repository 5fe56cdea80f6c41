#pragma once

#include <string>

#include "graph/graph.hpp"

namespace claimgate::importing {

// A hash that two graphs share if they differ only in names, uids, the order of keys and tensors, or in
// whether a default is spelled out. Case ids end in it, so it must be the same in every release.
std::string graph_identity(const json::Value& source, const Graph& graph);

// The tensors of a graph in the order in which its nodes name them, which equal graphs agree on.
std::vector<Uid> canonical_order(const json::Value& source, const Graph& graph);

// Whether a key of a node holds the uid of a tensor, or a list of them.
bool is_port(std::string_view key);

}  // namespace claimgate::importing
