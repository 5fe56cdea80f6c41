#include "numerics/inputs/indices.hpp"

#include <algorithm>
#include <ranges>

namespace claimgate::numerics {
namespace {

void add_ports_that_index(const Graph& graph, const Node& node, std::map<Uid, std::int64_t>& indices) {
    if (const auto* gather = std::get_if<op::Gather>(&node.op)) {
        indices[gather->indices] = graph.tensor(gather->x).dims.at(gather->axis);
    }
    if (const auto* matmul = std::get_if<op::GroupedMatmul>(&node.op)) {
        indices[matmul->offsets] = graph.tensor(matmul->output).dims.at(1) + 1;
        for (const op::Port& port : {matmul->token_index, matmul->token_ks}) {
            if (port) {
                indices[*port] = graph.tensor(matmul->token).dims.at(1);
            }
        }
    }
}

}  // namespace

std::map<Uid, std::int64_t> index_inputs(const Graph& graph) {
    std::map<Uid, std::int64_t> positions;  // What is computed from a gen_index, with the extent of its axis.
    std::map<Uid, std::int64_t> indices;
    for (const Node& node : graph.nodes) {
        add_ports_that_index(graph, node, indices);
        const auto* pointwise = std::get_if<op::Pointwise>(&node.op);
        if (pointwise == nullptr) {
            continue;
        }
        const auto position =
            std::ranges::find_if(node.reads, [&](Uid uid) { return positions.contains(uid); });
        if (pointwise->mode == PointwiseMode::GenIndex) {
            positions[pointwise->out] = graph.tensor(pointwise->out).dims.at(*pointwise->settings.axis);
        } else if (position != node.reads.end() && pointwise_modes[pointwise->mode].starts_with("cmp_")) {
            for (const Uid uid : node.reads) {
                if (!positions.contains(uid)) {
                    indices[uid] = positions.at(*position);
                }
            }
        } else if (position != node.reads.end()) {
            positions[pointwise->out] = positions.at(*position);
        }
    }
    // An index may be converted or shifted on its way.
    for (const Node& node : std::views::reverse(graph.nodes)) {
        if (std::holds_alternative<op::Pointwise>(node.op) && indices.contains(node.writes.front())) {
            for (const Uid uid : node.reads) {
                indices.emplace(uid, indices.at(node.writes.front()));
            }
        }
    }
    std::erase_if(indices, [&](const auto& entry) {
        const Tensor& tensor = graph.tensor(entry.first);
        return tensor.is_virtual || tensor.baked || is_floating(tensor.type) || graph.is_output(tensor);
    });
    return indices;
}

}  // namespace claimgate::numerics
