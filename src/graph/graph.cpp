#include "graph/graph.hpp"

#include <algorithm>

namespace claimgate {
namespace {

std::vector<const Tensor*> buffers(const Graph& graph, bool written) {
    std::vector<const Tensor*> found;
    for (const Tensor& tensor : graph.tensors) {
        if (!tensor.is_virtual && graph.is_output(tensor) == written) {
            found.push_back(&tensor);
        }
    }
    return found;
}

}  // namespace

std::size_t op::rms_norm_axis_count(const Dims& x, const Dims& scale) {
    if (x.empty()) {
        return 0;
    }
    return std::mismatch(x.rbegin(), x.rend() - 1, scale.rbegin(), scale.rend()).first - x.rbegin();
}

std::string Node::op_name() const {
    constexpr std::string_view noise = "Attributes";
    std::string shorter = type;
    if (const std::size_t at = shorter.find(noise); at != std::string::npos && at > 0) {
        shorter.erase(at, noise.size());
    }
    return shorter;
}

const Tensor* Graph::find_tensor(Uid uid) const {
    const auto found = std::ranges::lower_bound(tensors, uid, {}, &Tensor::uid);
    return found != tensors.end() && found->uid == uid ? &*found : nullptr;
}

const Tensor& Graph::tensor(Uid uid) const {
    if (const Tensor* found = find_tensor(uid)) {
        return *found;
    }
    throw Error(sformat("no tensor has the uid {}", uid));
}

bool Graph::is_output(const Tensor& tensor) const {
    return !tensor.is_virtual && std::ranges::any_of(nodes, [&](const Node& node) {
        return std::ranges::find(node.writes, tensor.uid) != node.writes.end();
    });
}

std::vector<const Tensor*> Graph::inputs() const {
    return buffers(*this, false);
}

std::vector<const Tensor*> Graph::outputs() const {
    return buffers(*this, true);
}

}  // namespace claimgate
