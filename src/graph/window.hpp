#pragma once

#include <algorithm>

#include "base/checked.hpp"
#include "tensor/tensor.hpp"

namespace claimgate {

// The sliding window of a convolution or a pooling, with one entry of each setting for each spatial axis.
struct Window {
    Dims size, stride, dilation, pre_padding, post_padding;

    // The extent that one dilated window covers.
    std::int64_t reach(std::size_t axis) const {
        if (size[axis] < 1 || stride[axis] < 1 || dilation[axis] < 1) {
            throw Error("a window's size, stride and dilation must be positive");
        }
        return checked_add(checked_multiply(size[axis] - 1, dilation[axis]), 1);
    }

    // The extent that so many positions cover, padding included.
    std::int64_t span(std::size_t axis, std::int64_t positions) const {
        return checked_add(checked_multiply(positions - 1, stride[axis]), reach(axis));
    }

    std::int64_t padded(std::size_t axis, std::int64_t extent) const {
        return checked_add(extent, checked_add(pre_padding[axis], post_padding[axis]));
    }

    // Zero if the window does not fit.
    std::int64_t positions(std::size_t axis, std::int64_t extent) const {
        const std::int64_t room = padded(axis, extent);
        return room < reach(axis) ? 0 : (room - reach(axis)) / stride[axis] + 1;
    }
};

}  // namespace claimgate
