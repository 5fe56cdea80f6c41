#pragma once

#include "tensor/tensor.hpp"

namespace claimgate::search {

// What strides say apart from the extents, so that a tensor keeps its layout when those change.
struct Layout {
    std::vector<std::size_t> order;  // The axes, innermost first.
    Dims gaps;                       // By axis: how much longer its step is than all that lies within it.

    static Layout of(const Dims& dims, const Dims& strides);
    static Layout row_major(std::size_t rank);

    Dims strides_for(const Dims& dims) const;
};

// These take no notice of the stride of an axis of extent 1.
bool has_gaps(const Tensor& tensor);
bool is_row_major(const Tensor& tensor);

}  // namespace claimgate::search
