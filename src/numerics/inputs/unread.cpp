#include "numerics/inputs/unread.hpp"

#include <algorithm>

#include "numerics/reference/ops/attention.hpp"
#include "tensor/stored.hpp"

namespace claimgate::numerics {
namespace {

// The node that reads this input only up to some lengths, if no other reads it too.
const Node* attention_with_cache(const Graph& graph, Uid uid) {
    const auto reads_it = [&](const Node& node) { return node.reads_from(uid); };
    const auto node = std::ranges::find_if(graph.nodes, reads_it);
    const auto* sdpa =
        std::ranges::count_if(graph.nodes, reads_it) == 1 ? std::get_if<op::Sdpa>(&node->op) : nullptr;
    if (sdpa == nullptr || uid == sdpa->q || (uid != sdpa->k && uid != sdpa->v)) {
        return nullptr;
    }
    const std::array ports{sdpa->key_side().lengths, sdpa->key_side().cumulative_lengths,
                           sdpa->other(uid == sdpa->k ? "page_table_k" : "page_table_v")};
    const auto is_computed = [&](op::Port port) { return port && graph.tensor(*port).is_virtual; };
    return std::ranges::any_of(ports, [](op::Port port) { return port.has_value(); }) &&
                   std::ranges::none_of(ports, is_computed)
               ? &*node
               : nullptr;
}

bool can_be_poisoned(const Graph& graph, const Tensor& input) {
    const auto shares_its_buffer = [&](const Tensor& tensor) {
        return tensor.view && (tensor.uid == input.uid || tensor.view->owner == input.uid);
    };
    return is_floating(input.type) && bit_width(input.type) >= 8 && !input.baked &&
           (input.storage_elements() > input.live_element_count() ||
            attention_with_cache(graph, input.uid) != nullptr) &&
           std::ranges::none_of(graph.tensors, shares_its_buffer);
}

std::vector<StoredBox> parts_in_use(const Operands& operands, const Tensor& input) {
    const Node* node = attention_with_cache(operands.graph(), input.uid);
    if (node == nullptr) {
        return stored_parts(input, Box::whole(input.dims));
    }
    const Settings settings;
    std::vector<StoredBox> parts;
    for (const Box& box :
         live_boxes(std::get<op::Sdpa>(node->op), input.uid, Evaluation(operands, *node, settings, {}))) {
        std::ranges::copy(stored_parts(input, box), std::back_inserter(parts));
    }
    return parts;
}

}  // namespace

bool has_unread_elements(const Graph& graph) {
    return std::ranges::any_of(graph.inputs(),
                               [&](const Tensor* input) { return can_be_poisoned(graph, *input); });
}

void poison_unread_elements(const Graph& graph, const TensorSpans& buffers) {
    const TensorViews inputs = views_of(buffers);
    const Operands operands(graph, inputs);
    for (const Tensor* input : graph.inputs()) {
        if (!can_be_poisoned(graph, *input)) {
            continue;
        }
        const std::vector<bool> is_read = offsets_in(parts_in_use(operands, *input), *input);
        std::byte* bytes = buffers.at(input->uid).data();
        for (std::int64_t offset = 0; offset < std::ssize(is_read); ++offset) {
            if (!is_read[offset]) {
                encode(input->type, {&unknown.value, 1}, bytes + offset * element_size(input->type), 1);
            }
        }
    }
}

}  // namespace claimgate::numerics
