#include "plain/trials.hpp"

namespace claimgate::plain {

std::vector<Trial> trials_of(const Graph& graph) {
    using namespace numerics;
    std::vector<Trial> trials;
    const auto add = [&](Pass pass, std::string_view what, TensorData inputs) {
        Arrays expected = compute_reference(graph, inputs, {.pass = pass});
        for (auto& [uid, array] : expected) {
            exclude_overflowing_elements(graph.tensor(uid).type, pass, array);
        }
        trials.push_back({pass, what, std::move(inputs), std::move(expected)});
    };
    add(Pass::Ordinary, "ordinary inputs", make_inputs(graph));
    for (const InputSet& set : input_sets(graph, default_seed, {}, {})) {
        if (default_passes().contains(set.pass)) {
            TensorData inputs = allocate(graph.inputs());
            set.draw(spans_of(inputs));
            add(set.pass, set.what, std::move(inputs));
        }
    }
    return trials;
}

TensorData exact_inputs(const Graph& graph) {
    TensorData inputs = allocate(graph.inputs());
    numerics::draw_exact_inputs(graph, numerics::default_seed, {}, spans_of(inputs));
    return inputs;
}

}  // namespace claimgate::plain
