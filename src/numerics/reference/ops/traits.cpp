#include "numerics/reference/ops/ops.hpp"

namespace claimgate::numerics {

Uid NodeView::spare_uid() const {
    Uid spare = 0;
    for (const Tensor& tensor : graph.tensors) {
        spare += tensor.uid == spare ? 1 : 0;
    }
    return spare;
}

Traits traits_of(const Graph& graph, const Node& node) {
    return std::visit([&](const auto& op) { return traits_of(op, NodeView{graph, node}); }, node.op);
}

bool may_refuse_values(const Graph& graph) {
    return std::ranges::any_of(graph.nodes,
                               [&](const Node& node) { return traits_of(graph, node).refuses_some_values; });
}

void evaluate(const op::Opaque& /*opaque*/, Evaluation& /*evaluation*/) {
    throw Error("the reference does not know this op");
}

Traits traits_of(const op::Opaque& /*opaque*/, const NodeView& view) {
    return {Feature("the op " + view.node.op_name() + view.node.suggestion()),
            DefaultFills(),
            ForwardPass(),
            OnIntegers(),
            Cost(),
            UpstreamTolerance()};
}

}  // namespace claimgate::numerics
