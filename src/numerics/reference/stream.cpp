#include "numerics/reference/stream.hpp"

#include <algorithm>

#include "numerics/reference/narrowed_graph.hpp"
#include "numerics/reference/ops/ops.hpp"
#include "numerics/reference/stages.hpp"

namespace claimgate::numerics {
namespace {

double elements(const Graph& graph, Uid uid) {
    return static_cast<double>(graph.tensor(uid).element_count());
}

double all_elements(const Graph& graph) {
    double count = 0;
    for (const Tensor& tensor : graph.tensors) {
        count += elements(graph, tensor.uid);
    }
    return count;
}

bool has_stray_ragged_tensor(const Graph& graph, const Node& node) {
    const auto* sdpa = std::get_if<op::Sdpa>(&node.op);
    const auto is_stray = [&](Uid uid) {
        const Tensor& tensor = graph.tensor(uid);
        return tensor.ragged_offsets && (sdpa == nullptr || tensor.is_virtual ||
                                         std::ranges::count(sdpa->query_side().tensors, uid) +
                                                 std::ranges::count(sdpa->key_side().tensors, uid) ==
                                             0);
    };
    return std::ranges::any_of(node.reads, is_stray) || std::ranges::any_of(node.writes, is_stray);
}

}  // namespace

std::optional<std::string> missing_feature(const Graph& graph) {
    for (const Node& node : graph.nodes) {
        if (Feature feature = traits_of(graph, node).missing_feature) {
            return feature;
        }
        if (has_stray_ragged_tensor(graph, node)) {
            return "ragged tensors other than the buffers of attention's queries and keys";
        }
    }
    return std::nullopt;
}

double tensor_bytes(const Graph& graph) {
    double bytes = 0;
    for (const Tensor& tensor : graph.tensors) {
        bytes += tensor.is_virtual ? 0 : static_cast<double>(tensor.storage_bytes());
    }
    return bytes;
}

double working_bytes(const Graph& graph, int cores) {
    constexpr double doubles_for_a_tile = 4 << 20;
    constexpr double doubles_per_element = 8;  // In a graph that is smaller than a tile.
    const double in_tiles = std::min(cores * doubles_for_a_tile, doubles_per_element * all_elements(graph));
    double held = 0;
    double peak = 0;
    for (const Stage& stage : stages_of(graph, graph.nodes)) {
        for (const Uid uid : stage.kept) {
            held += 2 * elements(graph, uid);
        }
        const Cost cost = traits_of(graph, *stage.head).cost;
        peak = std::max(peak, held + std::min<double>(cores, cost.tiles) * cost.doubles);
        for (const Uid uid : stage.spent) {
            held -= 2 * elements(graph, uid);
        }
    }
    // The engine copies a native form's tensors into other layouts, or takes them as constants.
    const double copies = graph.native != nullptr ? tensor_bytes(graph) : 0;
    return sizeof(double) * (in_tiles + peak) + copies;
}

void stream_reference(const Graph& graph, const TensorViews& inputs, const Settings& settings,
                      const TileSink& sink, const Sampling* sampling) {
    if (const auto feature = missing_feature(graph)) {
        throw Error("the reference lacks " + *feature);
    }
    const auto take_outputs = [&](Uid uid, const Box& box, Array& array) {
        if (!graph.tensor(uid).is_virtual) {
            sink(uid, box, array);
        }
    };
    const std::optional<NarrowedGraph> narrowed = NarrowedGraph::of(graph, settings.engine);
    Operands operands(narrowed ? narrowed->graph : graph, inputs,
                      narrowed ? narrowed->stored_as : std::map<Uid, DataType>());
    run_nodes(operands.graph().nodes, operands, settings, take_outputs, sampling);
}

void check_domains(const Graph& graph, const TensorViews& inputs, const Settings& settings) {
    if (!missing_feature(graph) && may_refuse_values(graph)) {
        const Sampling no_tiles{.work = 0};
        stream_reference(graph, inputs, settings, [](Uid, const Box&, Array&) {}, &no_tiles);
    }
}

Arrays collect(const Graph& graph, const std::function<void(const TileReader&)>& stream) {
    Arrays outputs;
    for (const Tensor* output : graph.outputs()) {
        outputs[output->uid] = Array::like(*output);
    }
    stream([&](Uid uid, const Box& box, const Array& array) { place(array, box.first, outputs.at(uid)); });
    return outputs;
}

Arrays compute_reference(const Graph& graph, const TensorData& inputs, const Settings& settings) {
    return collect(
        graph, [&](const TileReader& sink) { stream_reference(graph, views_of(inputs), settings, sink); });
}

bool has_quick_reference(const Graph& graph) {
    constexpr double most_multiply_adds = 2e9;
    constexpr double most_elements = 1 << 24;
    constexpr double most_bytes = 256 << 20;
    return !missing_feature(graph) && multiply_adds(graph) <= most_multiply_adds &&
           all_elements(graph) <= most_elements &&
           tensor_bytes(graph) + working_bytes(graph, 1) <= most_bytes;
}

double unsampled_multiply_adds(const Graph& graph) {
    double count = 0;
    for (const Stage& stage : stages_of(graph, graph.nodes)) {
        const Traits traits = traits_of(graph, *stage.head);
        count += stage.kept.empty() && traits.forward_pass.saved.empty() ? 0 : traits.cost.multiply_adds;
    }
    return count;
}

double multiply_adds(const Graph& graph) {
    double count = 0;
    for (const Node& node : graph.nodes) {
        count += traits_of(graph, node).cost.multiply_adds;
    }
    return count;
}

}  // namespace claimgate::numerics
