#include "tensor/tensor.hpp"

#include <algorithm>
#include <numeric>

#include "base/checked.hpp"

namespace claimgate {

std::int64_t Tensor::element_count() const {
    return product(dims);
}

std::int64_t Tensor::live_element_count() const {
    if (!batches) {
        return element_count();
    }
    const std::int64_t rows = std::reduce(batches->lengths.begin(), batches->lengths.end());
    return element_count() / dims[0] / dims[batches->axis] * rows;
}

std::int64_t Tensor::storage_elements() const {
    if (batches) {
        return batches->storage_elements;
    }
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < rank(); ++axis) {
        count = checked_add(count, checked_multiply(checked_add(dims[axis], -1), strides[axis]));
    }
    return count;
}

std::int64_t Tensor::storage_bytes() const {
    return checked_multiply(storage_elements(), element_size(type));
}

bool Tensor::overlaps_itself() const {
    return ragged_offsets ? batches && batches->overlap : storage_elements() < element_count();
}

std::string Tensor::label() const {
    return name.empty() ? sformat("tensor uid {}", uid) : sformat("tensor \"{}\" (uid {})", name, uid);
}

std::int64_t product(std::span<const std::int64_t> extents) {
    return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, checked_multiply);
}

Dims packed_strides(const Dims& dims) {
    Dims strides(dims.size(), 1);
    for (std::size_t axis = dims.size(); axis-- > 1;) {
        strides[axis - 1] = checked_multiply(strides[axis], dims[axis]);
    }
    return strides;
}

Dims channels_last_strides(const Dims& dims) {
    if (dims.size() < 3) {
        return packed_strides(dims);
    }
    Dims stored = dims;
    std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
    Dims strides = packed_strides(stored);
    std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
    return strides;
}

Dims with_rank(Dims dims, std::size_t rank) {
    dims.insert(dims.begin(), rank - std::min(rank, dims.size()), 1);
    return dims;
}

Dims broadcast(const Dims& a, const Dims& b) {
    Dims dims = with_rank(a, b.size());
    std::transform(b.rbegin(), b.rend(), dims.rbegin(), dims.rbegin(), std::ranges::max);
    return dims;
}

Dims per_channel(const Dims& image) {
    if (image.size() < 2) {
        throw Error(sformat("{} has no axis of channels", describe(image)));
    }
    Dims dims(image.size(), 1);
    dims[1] = image[1];
    return dims;
}

std::string describe(const Dims& dims) {
    return sformat("[{}]", join(dims, ", "));
}

Dims parse_extents(const json::Value& list) {
    Dims extents = list.integers();
    try {
        if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; })) {
            throw Error("none may be negative");
        }
        constexpr int widest_element = 128;
        checked_multiply(product(extents), widest_element);
    } catch (const Error& error) {
        list.fail(error.cause());
    }
    return extents;
}

}  // namespace claimgate
