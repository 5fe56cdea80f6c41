#include "evidence/engines/fixture.hpp"

#include "base/hash.hpp"
#include "base/json_writer.hpp"
#include "graph/batches.hpp"
#include "numerics/compare.hpp"
#include "numerics/inputs.hpp"
#include "verify/shared_tensors.hpp"

namespace claimgate::embedded {
extern const std::string_view evidence_fixture;
}

namespace claimgate::evidence {
namespace {

TensorData inputs_of(const Graph& graph, const json::Value& entry) {
    return numerics::make_inputs(graph, numerics::default_seed, parse_fills(entry["inputs"]));
}

std::vector<double> row_major(const Array& array) {
    const Array packed = rearranged(array, packed_strides(array.dims));
    return {packed.values.begin(), packed.values.end()};
}

void write(const fs::path& file, std::string_view content) {
    FileWriter writer(file);
    writer.write(content);
    writer.flush();
}

}  // namespace

void FixtureGraph::write_into(const fs::path& tree) const {
    write(tree / name() / (name() + ".json"), json::Writer().value(entry()["graph"]).line());
    json::Writer metadata;
    metadata.begin_object().field("format_version", 2).field("enforcement_level", "full");
    metadata.field("inputs", entry()["inputs"]).end_object();
    write(tree / name() / (name() + ".meta.json"), metadata.line());
}

std::vector<double> FixtureGraph::by_reference() const {
    return row_major(
        numerics::compute_reference(graph_, inputs_of(graph_, entry())).at(graph_.outputs().front()->uid));
}

std::vector<double> FixtureGraph::by_engine(const Engine& engine) const {
    SharedTensors tensors(graph_);
    const std::string text = json::Writer().value(entry()["graph"]).text();
    const Request request{Request::Kind::Execute, engine.index, text, tensors.table(), name()};
    const SharedTensors::DrawInputs draw = [&](const TensorSpans& buffers) {
        numerics::draw_inputs(graph_, numerics::default_seed, parse_fills(entry()["inputs"]), {}, buffers);
    };
    const auto run_once = [&](const Plugin::Ask& ask) {
        tensors.load_inputs(draw);
        tensors.prepare(numerics::Marker::Lowest);
        return ask(request);
    };
    if (const Answer answer = engine.converse(name(), run_once); answer.status != Status::Ok) {
        throw Error(sformat("it ran once, but not again: {}: {}", statuses[answer.status], answer.reason));
    }
    const Tensor& output = *graph_.outputs().front();
    return row_major(to_array(output, tensors.views().at(output.uid)));
}

const std::vector<FixtureGraph>& fixture() {
    static const json::Document document(std::string(embedded::evidence_fixture), "the built-in fixture");
    static const auto entries = document.root()["graphs"].items();
    static const std::vector<FixtureGraph> graphs(entries.begin(), entries.end());
    return graphs;
}

std::string fixture_sha256() {
    return sha256(embedded::evidence_fixture);
}

std::string pinned_fixture_outputs() {
    json::Writer out;
    out.begin_object().key("graphs").begin_array();
    for (const FixtureGraph& graph : fixture()) {
        out.begin_object().field("name", graph.name()).field("tolerance", graph.entry()["tolerance"]);
        out.field("values", graph.entry()["values"]).end_object();
    }
    return out.end_array().end_object().line();
}

}  // namespace claimgate::evidence
