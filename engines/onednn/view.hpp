#pragma once

#include <optional>

#include "tensor/tensor.hpp"

namespace claimgate::onednn {

// The number of a block of memory in a Program.
using Storage = std::size_t;

// One way to read a block of memory as a tensor.
struct View {
    Storage storage;
    DataType type;
    Dims dims;
    Dims strides;
    bool has_nibbles = false;  // Two elements to a byte, as oneDNN wants a 4-bit type. A graph has one.
    bool is_u4 = false;
    bool is_host_scalar = false;

    std::size_t rank() const { return dims.size(); }
    std::int64_t element_count() const { return product(dims); }
    std::int64_t storage_elements() const {
        return Tensor{.dims = dims, .strides = strides}.storage_elements();
    }
    // Row-major, with no gaps.
    bool is_packed() const;

    View packed() const;
    // Adds axes of extent 1 in front, as broadcasting does.
    View with_rank(std::size_t wanted) const;
    // Cuts `axis` in two, of which the outer has the extent `parts`.
    View split(std::size_t axis, std::int64_t parts) const;
    // Exchanges the last two axes.
    View transposed() const;
    // The same elements in the same row-major order, if strides alone can say that.
    std::optional<View> reshaped(const Dims& wanted) const;
};

// The stride of an axis of extent 1 means nothing, but oneDNN 2 rejects one that points into the middle of
// another axis. Moves such strides just past that axis.
void tidy_unit_strides(View& view);

}  // namespace claimgate::onednn
