#include "programs/redrawn_inputs.hpp"

#include "graph/native.hpp"
#include "programs/aimed_rounds.hpp"
#include "tensor/layout.hpp"

namespace claimgate::programs {
namespace {

// Some of its elements that are neither zero nor infinite.
std::vector<double> sample_of(const Tensor& tensor, std::span<const std::byte> bytes) {
    constexpr std::int64_t size = 256;
    std::vector<double> sample;
    for (std::int64_t i = 0; i < size; ++i) {
        const Dims index =
            index_at(Random(0).below(tensor.element_count(), i), tensor.dims, packed_strides(tensor.dims));
        double value = 0;
        decode(tensor.type, &bytes[offset_of(index, tensor.strides) * element_size(tensor.type)], 1,
               {&value, 1});
        if (value != 0 && std::isfinite(value)) {
            sample.push_back(value);
        }
    }
    return sample;
}

numerics::Draw like_example(std::vector<double> sample, bool has_both_signs) {
    if (sample.empty()) {
        return numerics::uniform(-1, 1);
    }
    if (!has_both_signs) {
        const auto [low, high] = std::ranges::minmax(sample);
        return numerics::uniform(low < high ? low : low / 2, high);
    }
    std::ranges::sort(sample, {}, [](double value) { return std::abs(value); });
    const double reach = 2 * std::abs(sample[sample.size() / 2]);
    return numerics::uniform(-reach, reach);
}

}  // namespace

std::vector<numerics::InputSet> redrawn_inputs(const Graph& graph, std::uint64_t seed,
                                               const numerics::EngineArithmetic& engine) {
    std::vector<const Tensor*> inputs;
    for (const onnx::Tensor& input : graph.native->torch->graph.inputs) {
        if (input.uid) {
            inputs.push_back(&graph.tensor(*input.uid));
        }
    }
    std::vector<numerics::InputSet> sets;
    const auto add = [&](const numerics::Round& round, bool has_both_signs) {
        const auto draw = [=, random = Random(seed).branch(std::ssize(sets))](const TensorSpans& buffers) {
            for (const Tensor* input : inputs) {
                const std::span bytes = buffers.at(input->uid);
                const auto own =
                    std::ranges::find(round.draws, input->uid, [](const auto& each) { return each.first; });
                numerics::generate(*input,
                                   own != round.draws.end()
                                       ? own->second
                                       : like_example(sample_of(*input, bytes), has_both_signs),
                                   random.branch(input->uid), bytes);
            }
        };
        sets.push_back({round.pass, round.what, draw, !has_both_signs});
    };
    if (!inputs.empty()) {
        add({Pass::Ordinary, "other values, of both signs"}, true);
        for (const numerics::Round& round : aimed_rounds(graph, engine)) {
            add(round, true);
        }
        add({Pass::Ordinary, "other values from the range of the examples"}, false);
    }
    return sets;
}

}  // namespace claimgate::programs
