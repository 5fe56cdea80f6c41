#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/checked.hpp"
#include "tensor/tensor.hpp"

// Walking tensors of any strides.
namespace claimgate {

// parallel_for, but it throws an Error once the process is interrupted.
void for_each_task(std::int64_t count, const std::function<void(std::int64_t)>& task);

// Covers [0, size) with spans of elements, on all cores.
void for_each_span(std::int64_t size,
                   const std::function<void(std::int64_t first, std::int64_t count)>& visit);

// Elements that are evenly spaced in each of several layouts.
struct StridedRun {
    static constexpr std::int64_t max_length = 2048;
    static constexpr std::size_t max_layouts = 4;

    std::array<std::int64_t, max_layouts> first{};
    std::array<std::int64_t, max_layouts> step{};
    std::int64_t length = 0;

    std::int64_t at(std::size_t layout, std::int64_t i) const { return first[layout] + i * step[layout]; }
};

// Visits every index of `dims` once, in runs that follow the first layout's order in memory. It
// stays on this thread.
void for_each_run(const Dims& dims, const std::vector<Dims>& layouts,
                  const std::function<void(const StridedRun&)>& visit);

// The axes, by rising stride.
std::vector<std::size_t> fastest_first(const Dims& strides);
// Strides with no gaps or overlaps, and the order of axes that the strides `order` have.
Dims dense_strides(const Dims& dims, const Dims& order);
std::int64_t offset_of(const Dims& index, const Dims& strides);
// The strides that repeat an operand over `rank` axes, lined up at the last.
Dims broadcast_strides(const Dims& dims, const Dims& strides, std::size_t rank);
// The index of the element at an offset, under strides with no gaps or overlaps.
Dims index_at(std::int64_t offset, const Dims& dims, const Dims& strides);

using Offsets = std::vector<std::int64_t>;

// first, first + step, ...
Offsets progression(std::int64_t count, std::int64_t step, std::int64_t first = 0);
// Every sum of one offset from each list, with the last list varying fastest.
Offsets outer_sum(const std::vector<Offsets>& lists);
// The offsets of all elements, in logical row-major order.
Offsets element_offsets(const Dims& dims, const Dims& strides);

}  // namespace claimgate
