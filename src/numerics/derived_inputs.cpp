#include "numerics/derived_inputs.hpp"

#include <algorithm>

#include "numerics/evaluation.hpp"
#include "numerics/generate.hpp"
#include "numerics/reference.hpp"

namespace claimgate::numerics {
namespace {

// The forward node behind a backward one. It writes its main result to the backward node's dx, and reads
// any operand that the backward node lacks from `stand_in`.
struct ForwardPass {
    op::Any op;
    std::vector<op::Port> saved;
    std::optional<Tensor> stand_in;
};

class ForwardPassOf {
public:
    ForwardPassOf(const Graph& graph, Uid spare) : graph_(graph), spare_(spare) {}

    ForwardPass operator()(const op::BatchnormBackward& norm) const {
        return {op::BatchnormTraining{.x = norm.x,
                                      .scale = norm.scale,
                                      .bias = norm.scale,
                                      .epsilon = spare_,
                                      .y = norm.dx,
                                      .mean = norm.mean,
                                      .inv_variance = norm.inv_variance},
                {norm.mean, norm.inv_variance},
                epsilon()};
    }

    ForwardPass operator()(const op::LayernormBackward& norm) const {
        return {op::Layernorm{norm.x, norm.scale, norm.scale, norm.epsilon.value_or(spare_), norm.dx,
                              norm.mean, norm.inv_variance, norm.normalized_dim_count},
                {norm.mean, norm.inv_variance},
                epsilon()};
    }

    ForwardPass operator()(const op::RmsNormBackward& norm) const {
        return {op::RmsNorm{norm.x, norm.scale, spare_, std::nullopt, norm.dx, norm.inv_rms},
                {norm.inv_rms},
                epsilon()};
    }

    ForwardPass operator()(op::Resample pool) const {
        if (!pool.backward || pool.mode != op::Resample::Mode::MaxPool) {
            return {};
        }
        const Dims& dims = graph_.tensor(pool.x).dims;
        pool.backward = false;
        pool.x = spare_;
        return {
            pool,
            {pool.index},
            Tensor{.uid = spare_, .type = DataType::Float, .dims = dims, .strides = packed_strides(dims)}};
    }

    ForwardPass operator()(op::Sdpa sdpa) const {
        if (!std::exchange(sdpa.backward, std::nullopt)) {
            return {};
        }
        return {sdpa, {sdpa.o, sdpa.stats}};
    }

    ForwardPass operator()(const auto& /*op*/) const { return {}; }

private:
    Tensor epsilon() const {
        return {
            .uid = spare_, .type = DataType::Double, .dims = {1}, .strides = {1}, .baked = BakedValue{1e-5}};
    }

    const Graph& graph_;
    Uid spare_;
};

Uid unused_uid(const Graph& graph) {
    Uid uid = 0;
    while (graph.find_tensor(uid) != nullptr) {
        ++uid;
    }
    return uid;
}

}  // namespace

void derive_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills, const Settings& settings,
                   Images& images) {
    if (missing_feature(graph)) {
        return;
    }
    const auto is_given = [&](const op::Port& port) {
        const auto fill = port ? fills.find(*port) : fills.end();
        return !port || !images.contains(*port) || graph.tensor(*port).baked ||
               (fill != fills.end() && !std::holds_alternative<std::monostate>(fill->second.recipe));
    };
    const Uid spare = unused_uid(graph);
    for (const Node& node : graph.nodes) {
        ForwardPass pass = std::visit(ForwardPassOf(graph, spare), node.op);
        std::erase_if(pass.saved, is_given);
        if (pass.saved.empty()) {
            continue;
        }
        Graph extended = graph;
        if (pass.stand_in) {
            extended.tensors.insert(std::ranges::lower_bound(extended.tensors, spare, {}, &Tensor::uid),
                                    *pass.stand_in);
            images[spare] = generate(*pass.stand_in, UniformFill{}, Random(seed).branch(spare));
        }
        Evaluation evaluation(extended, images, settings);
        for (const Node& earlier : std::span(graph.nodes.data(), &node)) {
            evaluation.run(earlier);
        }
        evaluation.run({.compute_type = node.compute_type, .reads = node.reads, .op = pass.op});
        for (const op::Port& port : pass.saved) {
            images[*port] = to_image(graph.tensor(*port), evaluation.read(*port));
        }
        images.erase(spare);
    }
}

}  // namespace claimgate::numerics
