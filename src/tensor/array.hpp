#pragma once

#include <map>
#include <span>

#include "tensor/box.hpp"
#include "tensor/buffer.hpp"

namespace claimgate {

// Part of a tensor in float64, and how far from each element a correct kernel's may be. An infinite error
// means that the element has no bound. If its value is NaN too, not even its kind is known. A NaN or an
// infinity with an error of 0 is what every correct kernel gives.
struct Array {
    Dims dims;
    Dims strides;  // With no gaps or overlaps, but in any order of axes.
    Buffer<double> values;
    Buffer<double> errors;  // Empty if all are zero.
    // If the elements are sums, how many roundings each may have taken. A fused kernel can start such a
    // sum from a later node's addend, which then takes them too.
    double sum_roundings = 0;
    bool has_unbounded = false;  // Whether storing it left some element with no bound.

    // With values and errors uninitialised.
    static Array allocate(Dims dims, Dims strides);
    // Allocates an array whose axes are in the same order as the tensor's.
    static Array like(const Tensor& tensor);

    std::int64_t size() const { return std::ssize(values); }
    double error(std::int64_t offset) const { return errors.empty() ? 0 : errors[offset]; }
};

using Arrays = std::map<Uid, Array>;

// Throws an Error unless the bytes have the tensor's size.
void require_size(const Tensor& tensor, std::span<const std::byte> bytes);

// A box of a stored tensor, with these strides; or all of it, with its own order of axes. Rows that a batch
// lacks are zero.
Array to_array(const Tensor& tensor, std::span<const std::byte> bytes, const Box& box, const Dims& strides);
Array to_array(const Tensor& tensor, std::span<const std::byte> bytes);
// Rounds each value to the tensor's type, and stores the array as the box that starts at `first`.
void store(const Array& array, const Dims& first, const Tensor& tensor, std::span<std::byte> bytes);
// Gaps are zero.
TensorBytes to_bytes(const Tensor& tensor, const Array& array);

// Copies values and errors into the box of `whole` that starts at `first`.
void place(const Array& array, const Dims& first, Array& whole);
// A copy with other strides.
Array rearranged(const Array& array, const Dims& strides);

}  // namespace claimgate
