#include "numerics/reference.hpp"

#include <algorithm>

#include "base/overloaded.hpp"
#include "numerics/ops/ops.hpp"
#include "os/system.hpp"

namespace claimgate::numerics {
namespace {

using Feature = std::optional<std::string>;

Feature missing_in_attention(const Graph& graph, const op::Sdpa& sdpa) {
    if (!sdpa.other_features.empty()) {
        return "attention with " + join(sdpa.other_features, " and ");
    }
    if (sdpa.seq_len_q.has_value() != sdpa.seq_len_kv.has_value()) {
        return "attention with only one of seq_len_q and seq_len_kv";
    }
    for (const op::Port& lengths : {sdpa.seq_len_q, sdpa.seq_len_kv}) {
        if (lengths && graph.tensor(*lengths).element_count() != graph.tensor(sdpa.q).dims[0]) {
            return "attention whose sequence lengths are not one for each batch";
        }
    }
    if (sdpa.attn_mask && !is_floating(graph.tensor(*sdpa.attn_mask).type)) {
        return "attention with a mask that is not additive";
    }
    return std::nullopt;
}

Feature missing_in_training(const op::BatchnormTraining& norm) {
    if (!norm.peer_stats.empty()) {
        return "batchnorm with peer_stats";
    }
    if ((norm.next_running_mean && !norm.prev_running_mean) ||
        (norm.next_running_variance && !norm.prev_running_variance)) {
        return "batchnorm with next running statistics but no previous ones";
    }
    return std::nullopt;
}

Feature missing_in(const Graph& graph, const Node& node) {
    const auto when = [](bool condition, const char* name) {
        return condition ? Feature(name) : std::nullopt;
    };
    return std::visit(
        Overloaded{[&](const op::Opaque&) { return Feature("the op " + node.op_name()); },
                   [&](const op::Sdpa& sdpa) { return missing_in_attention(graph, sdpa); },
                   [&](const op::BatchnormTraining& norm) { return missing_in_training(norm); },
                   [&](const op::BatchnormBackward& norm) {
                       return when(!norm.peer_stats.empty(), "batchnorm with peer_stats");
                   },
                   [&](const op::Resample& pool) {
                       return when(pool.index && pool.mode != op::Resample::Mode::MaxPool && !pool.backward,
                                   "an index for average pooling");
                   },
                   [&](const op::BlockScaleDequantize& dequantize) {
                       return when(dequantize.block_size.empty() &&
                                       graph.tensor(dequantize.scale).dims != graph.tensor(dequantize.x).dims,
                                   "block-scale dequantizing with no block_size");
                   },
                   [&](const op::BlockScaleQuantize& quantize) {
                       return when(quantize.transpose, "block-scale quantizing with transpose");
                   },
                   [](const auto&) { return Feature(); }},
        node.op);
}

double elements(const Graph& graph, Uid uid) {
    return static_cast<double>(graph.tensor(uid).element_count());
}

// A window and its padding can be far larger than any tensor.
double padded_elements(const Dims& image, const Dims& before, const Dims& after) {
    double count = static_cast<double>(image[0]) * static_cast<double>(image[1]);
    for (std::size_t i = 0; i < before.size(); ++i) {
        count *= static_cast<double>(image[i + 2]) + static_cast<double>(before[i]) +
                 static_cast<double>(after[i]);
    }
    return count;
}

// The doubles that a node needs only while it runs: copies of its tensors, and tables for their rows.
double scratch_doubles(const Graph& graph, const Node& node) {
    constexpr double per_line = 16;
    double operands = 0;
    for (const auto* uids : {&node.reads, &node.writes}) {
        for (const Uid uid : *uids) {
            operands += elements(graph, uid);
        }
    }
    const auto lines = [&](Uid uid, std::size_t axis) {
        return per_line * elements(graph, uid) / static_cast<double>(graph.tensor(uid).dims[axis]);
    };
    return std::visit(
        Overloaded{
            [&](const op::Convolution& conv) {
                const double image =
                    padded_elements(graph.tensor(conv.x).dims, conv.pre_padding, conv.post_padding);
                const double gradient = conv.direction == op::Convolution::Direction::Data
                                            ? lines(conv.x, 1) + 8 * elements(graph, conv.y)
                                            : 0;
                return 2 * image + gradient + os::usable_cores() * (lines(conv.y, 1) + lines(conv.w, 0));
            },
            [&](const op::Matmul& matmul) {
                const std::size_t last = graph.tensor(matmul.c).rank() - 1;
                return lines(matmul.c, last) + lines(matmul.c, last - 1) + lines(matmul.a, last - 1) / 4;
            },
            [](const op::Pointwise&) { return 0.0; },
            [&](const op::Sdpa& sdpa) {
                const auto keys = static_cast<double>(graph.tensor(sdpa.k).dims[2]);
                return operands + os::usable_cores() *
                                      (2 * std::max<double>(scores_per_block, keys) + 4 * per_line * keys);
            },
            [&](const auto&) { return 4 * operands; }},
        node.op);
}

}  // namespace

std::optional<std::string> missing_feature(const Graph& graph) {
    if (std::ranges::any_of(graph.tensors, [](const Tensor& t) { return t.ragged_offsets.has_value(); })) {
        return "ragged tensors";
    }
    for (const Node& node : graph.nodes) {
        if (Feature feature = missing_in(graph, node)) {
            return feature;
        }
    }
    return std::nullopt;
}

std::uint64_t peak_memory(const Graph& graph) {
    constexpr double fixed_costs = 16 << 20;
    double bytes = fixed_costs;
    for (const Tensor* input : graph.inputs()) {
        bytes += static_cast<double>(input->storage_bytes()) + sizeof(double) * elements(graph, input->uid);
    }
    double scratch = 0;
    for (const Node& node : graph.nodes) {
        for (const Uid uid : node.writes) {
            bytes += 2 * sizeof(double) * elements(graph, uid);
        }
        scratch = std::max(scratch, sizeof(double) * scratch_doubles(graph, node));
    }
    return static_cast<std::uint64_t>(std::min(bytes + scratch, 0x1p62));
}

Arrays compute_reference(const Graph& graph, const Images& inputs, const Settings& settings) {
    if (const auto feature = missing_feature(graph)) {
        throw Error("the reference lacks " + *feature);
    }
    std::map<Uid, const Node*> last_reader;
    for (const Node& node : graph.nodes) {
        for (const Uid uid : node.reads) {
            last_reader[uid] = &node;
        }
    }
    Evaluation evaluation(graph, inputs, settings);
    for (const Node& node : graph.nodes) {
        evaluation.run(node);
        for (const Uid uid : node.reads) {
            if (last_reader[uid] == &node && !graph.is_output(graph.tensor(uid))) {
                evaluation.forget(uid);
            }
        }
    }
    Arrays outputs;
    for (const Tensor* output : graph.outputs()) {
        outputs[output->uid] = evaluation.take(output->uid);
    }
    return outputs;
}

void evaluate(const op::Opaque& /*opaque*/, Evaluation& /*evaluation*/) {
    throw Error("the reference does not know this op");
}

}  // namespace claimgate::numerics
