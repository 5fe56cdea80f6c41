// A graph, which is also computed if it is small; or a template, a NUL byte and a sweep.
#include <algorithm>

#include "base/unicode.hpp"
#include "catalog/case.hpp"
#include "graph/batches.hpp"
#include "graph/validate.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "support/fuzz.hpp"

namespace claimgate::fuzz {
namespace {

// The reference runs in claimgate's own process, and trusts whatever validate() lets through.
void compute_if_small(const Graph& graph) {
    const auto is_large = [](const Tensor& tensor) { return tensor.element_count() > 1 << 14; };
    if (std::ranges::any_of(graph.tensors, is_large) || numerics::missing_feature(graph) ||
        numerics::tensor_bytes(graph) + numerics::working_bytes(graph, 1) > 48 << 20) {
        return;
    }
    TensorData inputs = numerics::make_inputs(graph);
    numerics::compute_reference(graph, inputs);
    if (numerics::has_exact_pass(graph)) {
        numerics::draw_exact_inputs(graph, numerics::default_seed, {}, spans_of(inputs));
        numerics::compute_reference(graph, inputs, {.pass = Pass::Exact});
    }
}

}  // namespace

void feed(std::string_view input) {
    const std::size_t cut = input.find('\0');
    if (cut == std::string_view::npos) {
        const Graph graph = parse_graph(json::Document(decode_text(std::string(input)), "graph").root());
        validate(graph);
        compute_if_small(graph);
        return;
    }
    scratch_file(sweep_file_name, input.substr(cut + 1));
    const OpenBundle bundle({.folder = scratch_file(template_file_name, input.substr(0, cut)).parent_path()});
    for (const CaseEntry& entry : bundle.entries()) {
        const Case loaded = bundle.load(entry);
        const json::Document sent(loaded.graph_text(), "sent");
        require(parse_graph(sent.root()).tensors.size() == loaded.graph.tensors.size(),
                "an engine can read the graph");
    }
}

}  // namespace claimgate::fuzz
