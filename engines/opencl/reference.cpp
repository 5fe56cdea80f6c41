#include "opencl/reference.hpp"

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "graph/batches.hpp"
#include "numerics/reference/ops/ops.hpp"
#include "opencl/ops.hpp"

namespace claimgate::opencl {
namespace {

using numerics::Feature;
using numerics::feature_if;

template <class Op>
concept HasNoKernel = op::OneOf<Op, op::Opaque, op::BatchnormInference, op::BatchnormTraining,
                                op::BatchnormBackward, op::Layernorm, op::LayernormBackward, op::RmsNorm,
                                op::RmsNormBackward, op::Reduction, op::Resample, op::Softmax, op::Rope,
                                op::Gather, op::BlockScaleDequantize, op::BlockScaleQuantize>;

Feature missing_in(const Node& node) {
    const auto convolution = [](const op::Convolution& conv) {
        return feature_if(conv.stride.size() > 3, "convolution over more than three axes");
    };
    const auto attention = [&](const op::Sdpa& sdpa) {
        if (const std::vector<std::string> others = sdpa.other_features(); !others.empty()) {
            return Feature("attention with " + join(others, " and "));
        }
        return sdpa.backward ? Feature("attention's backward pass")
                             : feature_if(node.compute_type != DataType::Float,
                                          "attention whose compute type is not float");
    };
    return std::visit(
        Overloaded{convolution, attention,
                   [](const op::OneOf<op::Matmul, op::Pointwise> auto&) { return Feature(); },
                   [&](const HasNoKernel auto&) { return Feature("the op " + node.op_name()); }},
        node.op);
}

// One work item takes a whole sum, so no smaller launch could shorten a very long one.
Feature missing_time(const Graph& graph, const Node& node) {
    constexpr std::int64_t most_terms = 1 << 22;
    const auto* sdpa = std::get_if<op::Sdpa>(&node.op);
    const std::int64_t terms =
        sdpa != nullptr ? graph.tensor(sdpa->k).dims[2] : numerics::traits_of(graph, node).on_integers.terms;
    return terms > most_terms ? Feature(sformat("time for a sum of over {} terms", with_commas(most_terms)))
                              : std::nullopt;
}

// The device holds one node's operands at a time, and must leave room for the engines.
Feature missing_memory(const Graph& graph, const Node& node, const Device& device) {
    const auto real_size = static_cast<double>(device.real_size());
    double total = std::holds_alternative<op::Sdpa>(node.op) ? scores_on_device * real_size : 0;
    double largest = 0;
    for (const Uid uid : node.reads) {
        const double bytes = 2 * real_size * static_cast<double>(graph.tensor(uid).element_count());
        total += bytes;
        largest = std::max(largest, bytes);
    }
    if (total > static_cast<double>(device.info().memory_bytes) / 2 ||
        largest > static_cast<double>(device.info().largest_buffer)) {
        return sformat("room on {} for {}", device.info().name, byte_size(total));
    }
    return std::nullopt;
}

}  // namespace

std::optional<std::string> missing_feature(const Graph& graph, const Device& device) {
    if (Feature feature = numerics::missing_feature(graph)) {
        return feature;
    }
    if (has_batches(graph)) {
        return "ragged tensors";
    }
    if (!device.is_wide() && std::ranges::count(graph.tensors, DataType::Double, &Tensor::type) > 0) {
        return "double tensors when it computes in float";
    }
    for (const Node& node : graph.nodes) {
        for (const Feature& feature :
             {missing_in(node), missing_time(graph, node), missing_memory(graph, node, device)}) {
            if (feature) {
                return feature;
            }
        }
    }
    return std::nullopt;
}

Arrays compute_reference(const Graph& graph, const TensorViews& inputs, const numerics::Settings& settings,
                         Device& device) {
    if (const Feature feature = missing_feature(graph, device)) {
        throw Error("the GPU reference lacks " + *feature);
    }
    numerics::Operands operands(graph, inputs);
    const auto keep = [&](Uid uid, const Box& box, const Array& array) { operands.keep(uid, box, array); };
    for (const Node& node : graph.nodes) {
        for (const Uid uid : node.writes) {
            operands.hold(uid, Box::whole(graph.tensor(uid).dims), Array::like(graph.tensor(uid)));
        }
        numerics::Evaluation evaluation(operands, node, settings, keep);
        const Step step{device, evaluation};
        const auto* pointwise = std::get_if<op::Pointwise>(&node.op);
        if (pointwise != nullptr && pointwise->mode == PointwiseMode::GenIndex) {
            evaluate(*pointwise, evaluation);  // Coordinates take no arithmetic.
            continue;
        }
        const auto refused_above = [](const HasNoKernel auto&) {};
        std::visit(Overloaded{refused_above, [&](const auto& op) { compute(op, step); }}, node.op);
    }
    Arrays outputs;
    for (const Tensor* output : graph.outputs()) {
        outputs[output->uid] = operands.take(output->uid);
    }
    return outputs;
}

}  // namespace claimgate::opencl
