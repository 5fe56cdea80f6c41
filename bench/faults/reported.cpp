// Runs each reported bug, and its mended twin, through the default passes on one plan. Fails if a twin is
// flagged, or if a bug is missed that is not known to be.

#include <cstdio>

#include "bugs.hpp"
#include "plain/trials.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::bench {

Numbers Run::read(Uid uid) const {
    const Tensor& tensor = graph.tensor(uid);
    const Array array = rearranged(to_array(tensor, inputs.contains(uid) ? inputs.at(uid) : outputs.at(uid)),
                                   packed_strides(tensor.dims));
    return {array.values.begin(), array.values.end()};
}

void Run::write(Uid uid, const Numbers& numbers) const {
    const Tensor& tensor = graph.tensor(uid);
    const Offsets offsets = element_offsets(tensor.dims, tensor.strides);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        encode(tensor.type, {&numbers[i], 1}, &outputs.at(uid)[offsets[i] * element_size(tensor.type)], 1);
    }
}

double as_half(double x) {
    return round_to(DataType::Half, x);
}

double as_bfloat16(double x) {
    return round_to(DataType::BFloat16, x);
}

Graph retyped(Graph graph, const std::vector<DataType>& types, DataType compute_type) {
    for (std::size_t uid = 0; uid < types.size(); ++uid) {
        graph.tensors[uid].type = types[uid];
    }
    graph.nodes.front().compute_type = compute_type;
    return graph;
}

namespace {

// The first pass that flags the kernel.
std::optional<Pass> flagged_by(const Bug& bug, const Graph& graph, const std::vector<plain::Trial>& trials,
                               bool has_bug) {
    std::map<Uid, Numbers> kept;
    for (const plain::Trial& trial : trials) {
        for (const numerics::Marker marker : numerics::markers_for(graph)) {
            TensorData outputs = allocate(graph.outputs());
            for (auto& [uid, bytes] : outputs) {
                numerics::mark_unwritten(graph.tensor(uid).type, marker, bytes);
            }
            bug.kernel({graph, has_bug, trial.inputs, outputs, kept});
            const auto has_changed_gap = [&](const Tensor* output) {
                return numerics::first_changed_gap(*output, marker, outputs.at(output->uid)).has_value();
            };
            if (!numerics::compare(graph, trial.expected, views_of(outputs), {}, marker).matches() ||
                std::ranges::any_of(graph.outputs(), has_changed_gap)) {
                return trial.pass;
            }
        }
    }
    return std::nullopt;
}

struct Score {
    std::size_t caught = 0;
    std::size_t false_alarms = 0;
    Passes by;
};

Score score(const Bug& bug) {
    Score result;
    for (const Graph& graph : bug.graphs) {
        const std::vector<plain::Trial> trials = plain::trials_of(graph);
        result.false_alarms += flagged_by(bug, graph, trials, false) ? 1 : 0;
        if (const std::optional<Pass> pass = flagged_by(bug, graph, trials, true)) {
            ++result.caught;
            result.by.insert(*pass);
        }
    }
    return result;
}

bool report() {
    std::puts("| Bug | Graphs | Caught | First by | False alarms of its twin |\n|---|--:|--:|---|--:|");
    int kinds = 0;
    int caught = 0;
    int by_first_passes = 0;
    bool is_as_documented = true;
    for (const auto& family : {bugs_in_pointwise(), bugs_in_sums(), bugs_in_norms(), bugs_in_attention()}) {
        for (const Bug& bug : family) {
            const Score result = score(bug);
            const bool is_caught = result.caught == bug.graphs.size();
            std::puts(sformat("| {} | {} | {} | {} | {} |", bug.name, bug.graphs.size(), result.caught,
                              is_caught ? join(pass_names.of_all(result.by), ", ")
                                        : sformat("**missed**: {}", bug.why_it_is_missed),
                              result.false_alarms)
                          .c_str());
            ++kinds;
            caught += is_caught ? 1 : 0;
            by_first_passes += is_caught && *result.by.rbegin() <= Pass::Exact ? 1 : 0;
            is_as_documented =
                is_as_documented && result.false_alarms == 0 && is_caught == bug.why_it_is_missed.empty();
        }
    }
    std::puts(sformat("\n{} of {} kinds are caught on every graph; {} by ordinary and exact alone.", caught,
                      kinds, by_first_passes)
                  .c_str());
    return is_as_documented;
}

}  // namespace
}  // namespace claimgate::bench

int main() try { return claimgate::bench::report() ? 0 : 1; } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
