#pragma once

#include "tensor/box.hpp"
#include "tensor/layout.hpp"

// Finding a box of a tensor in its buffer.
namespace claimgate {

// A box whose elements lie at even strides.
struct StoredBox {
    Box box;
    std::int64_t offset;  // Of its first element.
};

// All of a box within a tensor, or one part for each batch with just the rows that it has. Throws an Error if
// a ragged tensor's batches are not laid out.
std::vector<StoredBox> stored_parts(const Tensor& tensor, const Box& box);
std::int64_t size_of(const std::vector<StoredBox>& parts);

// For each offset in the tensor's buffer, whether one of the parts has an element there.
std::vector<bool> offsets_in(const std::vector<StoredBox>& parts, const Tensor& tensor);

// Visits the parts' elements. Layout 0, whose step is always 1, is an array that holds `box` with
// `box_strides`. Layout 1 is the buffer.
void for_each_stored_run(const std::vector<StoredBox>& parts, const Dims& buffer_strides, const Box& box,
                         const Dims& box_strides, const std::function<void(const StridedRun&)>& visit);

}  // namespace claimgate
