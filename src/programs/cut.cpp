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

std::optional<Cut> cut_of(const Graph& whole, const Program& program, std::size_t open, std::size_t end) {
    onnx::Model form = program.form();
    const std::set<std::string> live = read_after(form.graph, end);
    const std::set<std::string> hidden = within_integer_kernels(form.graph);
    form.graph.nodes.resize(end);
    form.graph.outputs.clear();
    // The engine then runs the nodes of a gradient as they stand.
    for (onnx::Tensor& input : form.graph.inputs) {
        input.gradient_of.clear();
    }

    Cut cut{whole};
    Node& node = cut.graph.nodes.front();
    std::erase_if(cut.graph.tensors, [&](const Tensor& tensor) { return node.writes_to(tensor.uid); });
    node.writes.clear();
    for (const auto& [name, known] : program.values()) {
        const bool is_open = known.maker < open && !hidden.contains(name);
        if (known.maker < end && (is_open || live.contains(name))) {
            const Uid uid = cut.exposed[name] = whole.tensors.back().uid + 1 + std::ssize(node.writes);
            const Dims dims = with_rank(*known.tensor.dims, 1);
            cut.graph.tensors.push_back(
                {uid, name, onnx::data_type_of(known.tensor.type), dims, packed_strides(dims)});
            form.graph.outputs.emplace_back(known.tensor).uid = node.writes.emplace_back(uid);
        }
    }
    if (node.writes.empty() || cut.graph.tensors.size() > max_tensors) {
        return std::nullopt;
    }
    node.other_keys = {OtherKey{"input_tensor_uids", json::Writer().value(node.reads).text()},
                       OtherKey{"output_tensor_uids", json::Writer().value(node.writes).text()}};
    cut.graph.other_keys = {OtherKey{"native", native_json_of(form)}};
    cut.text = write_graph(cut.graph);
    cut.graph = parse_graph(json::Document(cut.text, "a cut").root());
    return cut;
}

}  // namespace claimgate::programs
