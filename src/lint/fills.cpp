#include "lint/fills.hpp"

#include <set>

#include "graph/batches.hpp"
#include "numerics/inputs.hpp"

namespace claimgate::lint {

std::vector<Error> fills_of_no_input(const json::Value& inputs, const Graph& graph) {
    std::set<Uid> uids;
    for (const Tensor* input : graph.inputs()) {
        uids.insert(input->uid);
    }
    std::vector<Error> warnings;
    for (const json::Member& fill : inputs.members()) {
        if (const auto uid = parse_integer(fill.key); uid && !uids.contains(*uid)) {
            warnings.emplace_back(
                fill.place(),
                sformat("the graph has no input with the uid {}, so this fill is not used; its inputs are {}",
                        *uid, join(uids, ", ")));
        }
    }
    return warnings;
}

void check_inputs_can_be_made(Graph graph, const Metadata& metadata) {
    const json::Value* inputs = metadata.inputs;
    const Fills fills = inputs != nullptr ? parse_fills(*inputs) : Fills();
    try {
        lay_out_batches(graph, metadata.seed, fills);
        numerics::check_inputs(graph, metadata.seed, fills);
    } catch (const Error& error) {
        throw Error(inputs != nullptr ? inputs->place() : Place(), error.cause());
    }
}

}  // namespace claimgate::lint
