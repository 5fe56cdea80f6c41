#include "numerics/inputs/draw.hpp"

#include <algorithm>
#include <cstring>

#include "numerics/reference/ops/traits.hpp"
#include "numerics/reference/stages.hpp"
#include "numerics/reference/stream.hpp"
#include "tensor/generate.hpp"

namespace claimgate::numerics {
namespace {

// Gives a recipe to each input that has none: the one that its role asks for, or else the one for its type.
Fills with_default_fills(const Graph& graph, Fills fills) {
    const auto suggest = [&](op::Port port, const Fill::Recipe& recipe) {
        if (port && std::holds_alternative<std::monostate>(fills[*port].recipe)) {
            fills[*port].recipe = recipe;
        }
    };
    for (const Node& node : graph.nodes) {
        for (const auto& [port, recipe] : traits_of(graph, node).fills) {
            suggest(port, recipe);
        }
    }
    for (const Tensor* input : graph.inputs()) {
        suggest(input->uid, fill_for(input->type));
    }
    return fills;
}

// Where a view's buffer is not a part of its owner's, it gets a copy.
void copy_into_views(const Graph& graph, const TensorSpans& buffers) {
    for (const Tensor* input : graph.inputs()) {
        if (const std::optional<View>& view = input->view) {
            const std::span owner = buffers.at(view->owner);
            const std::span shared =
                owner.subspan(std::min<std::int64_t>(view->byte_offset, std::ssize(owner)));
            const std::span own = buffers.at(input->uid);
            std::memmove(own.data(), shared.data(), std::min(own.size(), shared.size()));
        }
    }
}

}  // namespace

UniformFill fill_for(DataType type) {
    using enum DataType;
    switch (type) {
    case Fp4E2M1:
    case Fp6E2M3:
    case Fp6E3M2:
    case Int4:
        return {format_of(type).lowest, format_of(type).largest};
    case Fp8E8M0:
        return {0.5, 4};  // It rounds down: 0.5, 1 or 2.
    case Int8:
    case UInt8:
    case Int32:
    case Int64:
        return {-8, 8};
    default:
        return {};
    }
}

void derive_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills, const Settings& settings,
                   const TensorSpans& buffers) {
    copy_into_views(graph, buffers);
    if (missing_feature(graph)) {
        return;
    }
    const auto is_given = [&](const op::Port& port) {
        const auto fill = port ? fills.find(*port) : fills.end();
        return !port || !buffers.contains(*port) || graph.tensor(*port).baked || graph.tensor(*port).view ||
               (fill != fills.end() && !std::holds_alternative<std::monostate>(fill->second.recipe));
    };
    for (const Node& node : graph.nodes) {
        ForwardPass pass = traits_of(graph, node).forward_pass;
        std::erase_if(pass.saved, is_given);
        if (pass.saved.empty()) {
            continue;
        }
        Graph extended = graph;
        const TensorViews inputs = views_of(buffers);
        Operands operands(extended, inputs);
        if (const std::optional<Tensor>& stand_in = pass.stand_in) {
            const Uid spare = stand_in->uid;
            extended.tensors.insert(std::ranges::lower_bound(extended.tensors, spare, {}, &Tensor::uid),
                                    *stand_in);
            operands.add_generated(spare, uniform_generator(stand_in->type, {}, Random(seed).branch(spare)));
        }
        std::vector<Node> nodes(graph.nodes.data(), &node);
        nodes.push_back(make_node(pass.op, node.compute_type));
        run_nodes(nodes, operands, settings, [&](Uid uid, const Box& box, const Array& array) {
            if (std::ranges::count(pass.saved, uid) > 0) {
                store(array, box.first, graph.tensor(uid), buffers.at(uid));
            }
        });
    }
}

void check_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills) {
    for (const Tensor* input : graph.inputs()) {
        const auto fill = fills.find(input->uid);
        if (fill != fills.end() && !input->baked && std::holds_alternative<ListFill>(fill->second.recipe)) {
            check_suits(*input, std::get<ListFill>(fill->second.recipe));
        }
    }
    if (may_refuse_values(graph) && has_quick_reference(graph)) {
        const TensorData inputs = make_inputs(graph, seed, fills);
        check_domains(graph, views_of(inputs), {});
    }
}

void draw_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills, const Settings& settings,
                 const TensorSpans& buffers, const std::set<Uid>& given) {
    const Fills complete = with_default_fills(graph, fills);
    for (const Tensor* input : graph.inputs()) {
        if (!given.contains(input->uid)) {
            draw_input(*input, seed, complete.at(input->uid), buffers.at(input->uid));
        }
    }
    derive_inputs(graph, seed, fills, settings, buffers);
}

TensorData make_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills, const Settings& settings) {
    TensorData data = allocate(graph.inputs());
    draw_inputs(graph, seed, fills, settings, spans_of(data));
    return data;
}

}  // namespace claimgate::numerics
