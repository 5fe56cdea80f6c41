#include "programs/cut.hpp"

#include <ranges>

namespace claimgate::programs {
namespace {

// What the nodes from `end` on read, and the program's outputs.
std::set<std::string> read_after(const onnx::Graph& graph, std::size_t end) {
    std::set<std::string> names;
    for (const onnx::Node& node : std::span(graph.nodes).subspan(end)) {
        std::ranges::copy(importing::values_read_by(std::array{&node}), std::inserter(names, names.end()));
    }
    for (const onnx::Tensor& output : graph.outputs) {
        names.insert(output.name);
    }
    return names;
}

// An integer kernel is spelled as a real op between two conversions. Exposing those reals would undo it. An
// engine may also convert before the ops that only select or move what is converted.
std::set<std::string> within_integer_kernels(const onnx::Graph& graph) {
    std::set<std::string> names;
    for (const onnx::Node& node : std::views::reverse(graph.nodes)) {
        const bool selects =
            is_exact_in_onnx(node) || node.op == "MaxPool" || node.op == "Relu" || node.op == "Clip";
        if (node.op == "DequantizeLinear") {
            names.insert(node.outputs.at(0));
        } else if (node.op == "QuantizeLinear" ||
                   (selects && !node.inputs.empty() && names.contains(node.outputs.at(0)))) {
            names.insert(node.inputs.at(0));
        }
    }
    return names;
}

}  // namespace

Cut with_form(const Graph& whole, onnx::Model form, const std::set<std::string>& fresh) {
    Cut cut{whole};
    Node& node = cut.graph.nodes.front();
    node.reads.clear();
    node.writes.clear();
    cut.graph.tensors.clear();
    for (auto* list : {&form.graph.inputs, &form.graph.constants, &form.graph.outputs}) {
        for (onnx::Tensor& value : *list) {
            // The engine then runs the nodes of a gradient as they stand.
            value.gradient_of.clear();
            if (fresh.contains(value.name)) {
                value.uid = whole.tensors.back().uid + 1 + std::ssize(cut.exposed);
                cut.exposed[value.name] = *value.uid;
                const Dims dims = with_rank(*value.dims, 1);
                cut.graph.tensors.push_back(
                    {*value.uid, value.name, onnx::data_type_of(value.type), dims, packed_strides(dims)});
            } else if (value.uid) {
                cut.graph.tensors.push_back(whole.tensor(*value.uid));
            }
            if (value.uid) {
                (list == &form.graph.outputs ? node.writes : node.reads).push_back(*value.uid);
            }
        }
    }
    std::ranges::sort(cut.graph.tensors, {}, &Tensor::uid);
    node.other_keys = {OtherKey{"input_tensor_uids", json::Writer().value(node.reads).text()},
                       OtherKey{"output_tensor_uids", json::Writer().value(node.writes).text()}};
    cut.graph.other_keys = {OtherKey{"native", native_json_of(form)}};
    cut.text = write_graph(cut.graph);
    cut.graph = parse_graph(json::Document(cut.text, "a cut").root());
    return cut;
}

std::optional<Cut> cut_of(const Graph& whole, const Program& program, std::size_t open, std::size_t end) {
    onnx::Model form = program.form();
    const std::set<std::string> live = read_after(form.graph, end);
    const std::set<std::string> hidden = within_integer_kernels(form.graph);
    form.graph.nodes.resize(end);
    form.graph.outputs.clear();
    std::set<std::string> exposed;
    for (const auto& [name, known] : program.values()) {
        const bool is_open = known.maker < open && !hidden.contains(name);
        if (known.maker < end && (is_open || live.contains(name))) {
            exposed.insert(form.graph.outputs.emplace_back(known.tensor).name);
        }
    }
    if (exposed.empty() || whole.nodes.front().reads.size() + exposed.size() > max_tensors) {
        return std::nullopt;
    }
    return with_form(whole, std::move(form), exposed);
}

}  // namespace claimgate::programs
