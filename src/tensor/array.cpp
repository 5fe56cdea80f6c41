#include "tensor/array.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"
#include "tensor/stored.hpp"

namespace claimgate {

Array Array::allocate(Dims dims, Dims strides) {
    const std::int64_t size = product(dims);
    return {std::move(dims), std::move(strides), Buffer<double>(size), Buffer<double>(size)};
}

Array Array::like(const Tensor& tensor) {
    return allocate(tensor.dims, dense_strides(tensor.dims, tensor.strides));
}

void require_size(const Tensor& tensor, std::span<const std::byte> bytes) {
    if (std::ssize(bytes) != tensor.storage_bytes()) {
        throw Error(sformat("{} takes {}, but its data has {}", tensor.label(),
                            counted(tensor.storage_bytes(), "byte"), with_commas(bytes.size())));
    }
}

Array to_array(const Tensor& tensor, std::span<const std::byte> bytes, const Box& box, const Dims& strides) {
    require_size(tensor, bytes);
    Array array{box.dims, strides, Buffer<double>(box.size())};
    if (tensor.batches) {
        std::ranges::fill(array.values, 0);
    }
    for_each_stored_run(stored_parts(tensor, box), tensor.strides, box, strides, [&](const StridedRun& run) {
        decode(tensor.type, &bytes[run.first[1] * element_size(tensor.type)], run.step[1],
               std::span(&array.values[run.first[0]], run.length));
    });
    return array;
}

Array to_array(const Tensor& tensor, std::span<const std::byte> bytes) {
    return to_array(tensor, bytes, Box::whole(tensor.dims), dense_strides(tensor.dims, tensor.strides));
}

void store(const Array& array, const Dims& first, const Tensor& tensor, std::span<std::byte> bytes) {
    // Where strides put several elements in one place, only the first is stored.
    const Box whole{first, array.dims};
    Box box = whole;
    for (std::size_t axis = tensor.ragged_offsets ? 1 : 0; axis < first.size(); ++axis) {
        if (tensor.strides[axis] == 0) {
            box.dims[axis] = first[axis] == 0 ? 1 : 0;
        }
    }
    for_each_stored_run(stored_parts(tensor, box), tensor.strides, whole, array.strides,
                        [&](const StridedRun& run) {
                            encode(tensor.type, std::span(&array.values[run.first[0]], run.length),
                                   &bytes[run.first[1] * element_size(tensor.type)], run.step[1]);
                        });
}

TensorBytes to_bytes(const Tensor& tensor, const Array& array) {
    TensorBytes bytes = std::move(allocate({&tensor}).at(tensor.uid));
    store(array, Dims(tensor.rank(), 0), tensor, bytes);
    return bytes;
}

void place(const Array& array, const Dims& first, Array& whole) {
    const std::int64_t origin = offset_of(first, whole.strides);
    for_each_run(array.dims, {whole.strides, array.strides}, [&](const StridedRun& run) {
        for (std::int64_t i = 0; i < run.length; ++i) {
            whole.values[origin + run.at(0, i)] = array.values[run.at(1, i)];
            whole.errors[origin + run.at(0, i)] = array.error(run.at(1, i));
        }
    });
}

Array rearranged(const Array& array, const Dims& strides) {
    Array copy = Array::allocate(array.dims, strides);
    place(array, Dims(strides.size(), 0), copy);
    return copy;
}

}  // namespace claimgate
