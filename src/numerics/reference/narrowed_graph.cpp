#include "numerics/reference/narrowed_graph.hpp"

#include <cstring>

namespace claimgate::numerics {

std::optional<NarrowedGraph> NarrowedGraph::of(const Graph& original, const EngineArithmetic& engine) {
    if (!engine.allows(Allowance::BFloat16Tensors) || original.is_only_native()) {
        return std::nullopt;
    }
    NarrowedGraph narrowed{original};
    for (Tensor& tensor : narrowed.graph.tensors) {
        if (tensor.type == DataType::Float) {
            narrowed.stored_as[tensor.uid] = std::exchange(tensor.type, DataType::BFloat16);
            if (tensor.view) {
                tensor.view->byte_offset /= 2;
            }
        }
    }
    return narrowed;
}

void NarrowedGraph::draw_into(const TensorSpans& buffers,
                              const std::function<void(const TensorSpans&)>& draw) const {
    TensorData own = allocate(graph.inputs());
    draw(spans_of(own));
    for (const auto& [uid, bytes] : own) {
        const std::span target = buffers.at(uid);
        if (!stored_as.contains(uid)) {
            std::ranges::copy(bytes, target.begin());
            continue;
        }
        // A bfloat16 is the upper half of a float.
        for (std::int64_t i = 0; i < std::ssize(bytes) / 2; ++i) {
            std::uint16_t upper = 0;
            std::memcpy(&upper, &bytes[2 * i], sizeof upper);
            const std::uint32_t whole = std::uint32_t{upper} << 16;
            std::memcpy(&target[4 * i], &whole, sizeof whole);
        }
    }
}

}  // namespace claimgate::numerics
