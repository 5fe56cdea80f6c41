#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "graph/ops.hpp"
#include "tensor/tensor.hpp"

namespace claimgate {

inline constexpr std::size_t max_nodes = 4096;
inline constexpr std::size_t max_tensors = 4 * max_nodes;

struct Node {
    std::string type;  // As in the JSON, such as "ConvolutionFwdAttributes".
    std::string name;
    DataType compute_type = DataType::Unset;
    std::vector<Uid> reads;
    std::vector<Uid> writes;
    op::Any op;
    OtherKeys other_keys;

    bool reads_from(Uid uid) const { return std::ranges::find(reads, uid) != reads.end(); }
    bool writes_to(Uid uid) const { return std::ranges::find(writes, uid) != writes.end(); }

    // The type without "Attributes", such as "ConvolutionFwd".
    std::string op_name() const;
    // ' (did you mean "MatmulAttributes"?)', if its type is unknown and near a known one; else nothing.
    std::string suggestion() const;
};

// A new node, with its type, `reads` and `writes` from the op's table.
Node make_node(op::Any op, DataType compute_type);

struct Native;

struct Graph {
    std::string name;
    // Defaults, which reading has already applied to the nodes and tensors.
    DataType compute_type = DataType::Unset;
    DataType io_type = DataType::Unset;
    DataType intermediate_type = DataType::Unset;
    std::vector<Node> nodes;      // In the order in which they run.
    std::vector<Tensor> tensors;  // By rising uid.
    OtherKeys other_keys;
    std::shared_ptr<const Native> native;  // What the key of that name holds: graph/native.hpp.

    // Whether its nodes only stand in for a native form that has no meaning in nodes.
    bool is_only_native() const;

    // Throws an Error if there is none, which cannot happen for a uid that a node names.
    const Tensor& tensor(Uid uid) const;
    Tensor& tensor(Uid uid);
    const Tensor* find_tensor(Uid uid) const;

    // Written by a node, and not virtual.
    bool is_output(const Tensor& tensor) const;
    // By rising uid. Every tensor that is not virtual is in exactly one of these.
    std::vector<const Tensor*> inputs() const;
    std::vector<const Tensor*> outputs() const;
};

// Older hipDNN bundles give ragged tensors the dims [batch, position, head, feature]. That shows in their
// strides, since packed rows always have their heads side by side.
bool has_positions_before_heads(const Graph& graph);
void swap_positions_and_heads(Graph& graph);

// Reads hipDNN's graph JSON and resolves types left unset. Throws an Error, with its place, for a missing
// key, an unknown spelling or a dangling uid. Whether shapes agree is for validate() to say.
Graph parse_graph(const json::Value& root);

// The same JSON, on one line, with every port and setting spelled as hipDNN's own reader wants it.
std::string write_graph(const Graph& graph);

}  // namespace claimgate
