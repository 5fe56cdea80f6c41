#include "tensor/layout.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "os/system.hpp"

namespace claimgate {
namespace {

constexpr std::int64_t elements_per_task = 1 << 16;

struct Axis {
    std::int64_t extent = 1;
    std::array<std::int64_t, StridedRun::max_layouts> strides{};
};

// Fastest first, and with an axis merged into the one before it where every layout allows that.
std::vector<Axis> merged_axes(const Dims& dims, const std::vector<Dims>& layouts) {
    std::vector<Axis> axes;
    for (const std::size_t index : fastest_first(layouts.front())) {
        if (dims[index] == 1) {
            continue;
        }
        Axis axis{dims[index]};
        bool continues = !axes.empty();
        for (std::size_t layout = 0; layout < layouts.size(); ++layout) {
            axis.strides.at(layout) = layouts[layout][index];
            continues = continues && axis.strides[layout] == axes.back().strides[layout] * axes.back().extent;
        }
        if (continues) {
            axes.back().extent *= axis.extent;
        } else {
            axes.push_back(axis);
        }
    }
    if (axes.empty()) {
        axes.emplace_back();
    }
    return axes;
}

}  // namespace

std::vector<std::size_t> fastest_first(const Dims& strides) {
    std::vector<std::size_t> order(strides.size());
    std::iota(order.rbegin(), order.rend(), 0);
    // Among equal strides, the later axis comes first.
    std::ranges::sort(order, {},
                      [&](std::size_t axis) { return std::pair(strides[axis], strides.size() - axis); });
    return order;
}

void for_each_task(std::int64_t count, const std::function<void(std::int64_t)>& task) {
    parallel_for(count, [&](std::int64_t index) {
        if (os::interrupted()) {
            throw Interrupted();
        }
        task(index);
    });
}

void for_each_span(std::int64_t size, const std::function<void(std::int64_t, std::int64_t)>& visit) {
    for_each_task(divide_up(size, elements_per_task), [&](std::int64_t task) {
        visit(task * elements_per_task, std::min(elements_per_task, size - task * elements_per_task));
    });
}

void for_each_run(const Dims& dims, const std::vector<Dims>& layouts,
                  const std::function<void(const StridedRun&)>& visit) {
    if (product(dims) == 0) {
        return;
    }
    const std::vector<Axis> axes = merged_axes(dims, layouts);
    Dims index(axes.size(), 0);
    StridedRun run{.step = axes.front().strides};
    const auto advance = [&](std::size_t axis, std::int64_t steps) {
        index[axis] += steps;
        for (std::size_t layout = 0; layout < StridedRun::max_layouts; ++layout) {
            run.first[layout] += steps * axes[axis].strides[layout];
        }
    };
    while (index.back() < axes.back().extent) {
        run.length = std::min(StridedRun::max_length, axes.front().extent - index.front());
        visit(run);
        advance(0, run.length);
        for (std::size_t axis = 0; axis + 1 < axes.size() && index[axis] == axes[axis].extent; ++axis) {
            advance(axis, -axes[axis].extent);
            advance(axis + 1, 1);
        }
    }
}

Dims dense_strides(const Dims& dims, const Dims& order) {
    Dims strides(dims.size());
    std::int64_t stride = 1;
    for (const std::size_t axis : fastest_first(order)) {
        strides[axis] = stride;
        stride *= dims[axis];
    }
    return strides;
}

std::int64_t offset_of(const Dims& index, const Dims& strides) {
    return std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
}

Dims broadcast_strides(const Dims& dims, const Dims& strides, std::size_t rank) {
    Dims repeated(rank, 0);
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        repeated[rank - dims.size() + axis] = dims[axis] == 1 ? 0 : strides[axis];
    }
    return repeated;
}

Dims index_at(std::int64_t offset, const Dims& dims, const Dims& strides) {
    Dims index(dims.size());
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        index[axis] = offset / strides[axis] % dims[axis];
    }
    return index;
}

Offsets progression(std::int64_t count, std::int64_t step, std::int64_t first) {
    Offsets offsets(count);
    for (std::int64_t i = 0; i < count; ++i) {
        offsets[i] = first + i * step;
    }
    return offsets;
}

Offsets outer_sum(const std::vector<Offsets>& lists) {
    Offsets sums{0};
    for (const Offsets& list : lists) {
        Offsets longer;
        longer.reserve(sums.size() * list.size());
        for (const std::int64_t sum : sums) {
            for (const std::int64_t offset : list) {
                longer.push_back(sum + offset);
            }
        }
        sums = std::move(longer);
    }
    return sums;
}

Offsets element_offsets(const Dims& dims, const Dims& strides) {
    std::vector<Offsets> axes;
    axes.reserve(dims.size());
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        axes.push_back(progression(dims[axis], strides[axis]));
    }
    return outer_sum(axes);
}

}  // namespace claimgate
