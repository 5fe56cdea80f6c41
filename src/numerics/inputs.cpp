#include "numerics/inputs.hpp"

#include "numerics/default_fills.hpp"
#include "numerics/derived_inputs.hpp"
#include "numerics/generate.hpp"

namespace claimgate::numerics {

Images make_inputs(const Graph& graph, std::uint64_t seed, const Fills& fills, const Settings& settings) {
    const Fills complete = with_default_fills(graph, fills);
    Images images;
    for (const Tensor* input : graph.inputs()) {
        const Fill& fill = complete.at(input->uid);
        if (input->baked) {
            images[input->uid] = generate(*input, *input->baked);
        } else if (const auto* list = std::get_if<ListFill>(&fill.recipe)) {
            images[input->uid] = generate(*input, *list);
        } else {
            const Random random = fill.seed ? Random(*fill.seed) : Random(seed).branch(input->uid);
            images[input->uid] = generate(*input, std::get<UniformFill>(fill.recipe), random);
        }
    }
    derive_inputs(graph, seed, fills, settings, images);
    return images;
}

}  // namespace claimgate::numerics
