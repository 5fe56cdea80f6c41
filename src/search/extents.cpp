#include "search/extents.hpp"

#include <algorithm>

#include "search/layout.hpp"

namespace claimgate::search {

void Extents::Draft::set(TensorAxis site, std::int64_t value) {
    const TensorAxis root = extents.root_of(site);
    for (Tensor& tensor : graph.tensors) {
        for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
            tensor.dims[axis] = extents.root_of({tensor.uid, axis}) == root ? value : tensor.dims[axis];
        }
    }
}

const Extent* Extents::find(std::string_view name) const {
    const auto found = std::ranges::find(extents_, name, &Extent::name);
    return found != extents_.end() ? &*found : nullptr;
}

TensorAxis Extents::root_of(TensorAxis site) const {
    for (auto tie = tied_to_.find(site); tie != tied_to_.end(); tie = tied_to_.find(site)) {
        site = tie->second;
    }
    return site;
}

std::optional<Graph> Extents::with(const Extent& extent, std::int64_t value) const {
    const bool suits_native = extent.native_step != 0 && (value - extent.value) % extent.native_step == 0;
    if (graph_.native != nullptr && !suits_native) {
        return std::nullopt;
    }
    try {
        Draft draft{*this, graph_, factors_};
        setters_.at (&extent - extents_.data())(draft, value);
        for (const auto& derivation : derivations_) {
            derivation(draft);
        }
        for (Tensor& tensor : draft.graph.tensors) {
            if (const Tensor& before = graph_.tensor(tensor.uid); before.dims != tensor.dims) {
                tensor.strides = Layout::of(before.dims, before.strides).strides_for(tensor.dims);
            }
        }
        if (graph_.native != nullptr && !carry_native_form(graph_, draft.graph)) {
            return std::nullopt;
        }
        return std::move(draft.graph);
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace claimgate::search
