#include "tensor/stored.hpp"

#include "base/error.hpp"

namespace claimgate {

std::vector<StoredBox> stored_parts(const Tensor& tensor, const Box& box) {
    if (!tensor.batches) {
        if (tensor.ragged_offsets) {
            throw Error(sformat("{} is ragged, and its offsets have not been read", tensor.label()));
        }
        return {StoredBox{box, offset_of(box.first, tensor.strides)}};
    }
    const Batches& batches = *tensor.batches;
    std::vector<StoredBox> parts;
    for (std::int64_t batch = box.first[0]; batch < box.range(0).end; ++batch) {
        const Range rows = box.range(batches.axis).within({0, batches.lengths[batch]});
        const Box part = box.with(batches.axis, rows);
        const std::int64_t in_batch = offset_of(part.with(0, {0, 1}).first, tensor.strides);
        parts.push_back({part.with(0, {batch, batch + 1}), batches.starts[batch] + in_batch});
    }
    return parts;
}

std::int64_t size_of(const std::vector<StoredBox>& parts) {
    std::int64_t size = 0;
    for (const StoredBox& part : parts) {
        size += part.box.size();
    }
    return size;
}

std::vector<bool> offsets_in(const std::vector<StoredBox>& parts, const Tensor& tensor) {
    std::vector<bool> found(tensor.storage_elements());
    for (const StoredBox& part : parts) {
        for_each_run(part.box.dims, {tensor.strides}, [&](const StridedRun& run) {
            for (std::int64_t i = 0; i < run.length && part.offset + run.at(0, i) < std::ssize(found); ++i) {
                found[part.offset + run.at(0, i)] = true;
            }
        });
    }
    return found;
}

void for_each_stored_run(const std::vector<StoredBox>& parts, const Dims& buffer_strides, const Box& box,
                         const Dims& box_strides, const std::function<void(const StridedRun&)>& visit) {
    for (const StoredBox& part : parts) {
        const std::int64_t in_box =
            offset_of(part.box.first, box_strides) - offset_of(box.first, box_strides);
        for_each_run(part.box.dims, {box_strides, buffer_strides}, [&](const StridedRun& run) {
            // Where a part has only one element of the fastest axis, each is a run of its own.
            const std::int64_t length = run.step[0] == 1 ? run.length : 1;
            for (std::int64_t i = 0; i < run.length; i += length) {
                visit({{in_box + run.at(0, i), part.offset + run.at(1, i)}, {1, run.step[1]}, length});
            }
        });
    }
}

}  // namespace claimgate
