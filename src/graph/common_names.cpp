#include "graph/common_names.hpp"

#include <algorithm>
#include <map>

#include "base/overloaded.hpp"
#include "graph/native.hpp"

namespace claimgate {

std::string common_name(const Node& node) {
    static const std::map<std::string_view, std::string_view> spelled{
        {"binary_select", "select"},  {"elu", "ELU"},   {"gelu", "GELU"}, {"gelu_approx_tanh", "tanh GELU"},
        {"leaky_relu", "leaky ReLU"}, {"relu", "ReLU"}, {"swish", "SiLU"}};
    const auto listed = [&](const auto& op) -> std::string {
        return op.names.at(std::ranges::find(op.types, node.type) - op.types.begin());
    };
    return std::visit(
        Overloaded{listed, [&](const op::Opaque&) { return node.op_name(); },
                   [](const op::Pointwise& pointwise) {
                       const std::string_view word = pointwise.function();
                       return sformat("{}{}", spelled.contains(word) ? spelled.at(word) : word,
                                      pointwise.is_backward() ? " backward" : "");
                   },
                   [&](const op::Reduction& reduction) {
                       return sformat("{} {}", listed(reduction), op::Reduction::modes[reduction.mode]);
                   },
                   [&](const op::Resample& pool) {
                       return (pool.mode == op::Resample::Mode::MaxPool ? "max " : "average ") + listed(pool);
                   }},
        node.op);
}

std::string common_name(const Graph& graph) {
    // As `import` spells them now, or once did.
    static const std::map<std::string_view, std::string_view> compounds{
        {"reduce max + sub + exp + reduce add + div", "softmax"},
        {"reduce max + sub + exp + reduce add + log + sub", "log softmax"}};
    const onnx::Model* form = graph.native ? graph.native->program() : nullptr;
    if (graph.nodes.size() > 1 && form != nullptr && form->graph.nodes.size() == 1) {
        const onnx::Node& own = form->graph.nodes.front();
        return native::is_torch(*form) ? std::string(native::torch_op_name(own)) : own.op;
    }
    std::string names;
    for (const Node& node : graph.nodes) {
        names += (names.empty() ? "" : " + ") + common_name(node);
    }
    return compounds.contains(names) ? std::string(compounds.at(names)) : names;
}

}  // namespace claimgate
