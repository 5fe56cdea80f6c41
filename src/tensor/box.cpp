#include "tensor/box.hpp"

#include "tensor/layout.hpp"

namespace claimgate {

Box Box::with(std::size_t axis, Range range) const {
    Box box = *this;
    box.first[axis] = range.first;
    box.dims[axis] = range.size();
    return box;
}

bool Box::contains(const Dims& index) const {
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        if (index[axis] < first[axis] || index[axis] >= range(axis).end) {
            return false;
        }
    }
    return true;
}

Box Box::within(const Dims& tensor) const {
    Box box = *this;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        const Range inside = range(axis).within({0, tensor[axis]});
        box.first[axis] = inside.first;
        box.dims[axis] = inside.size();
    }
    return box;
}

Box Box::projected(const Dims& operand) const {
    Box box = whole(operand);
    for (std::size_t axis = 0; axis < operand.size(); ++axis) {
        if (operand[axis] > 1) {
            box.first[axis] = first[dims.size() - operand.size() + axis];
            box.dims[axis] = dims[dims.size() - operand.size() + axis];
        }
    }
    return box;
}

std::vector<Box> boxes_of(const Dims& dims, Range elements) {
    const Dims strides = packed_strides(dims);
    std::vector<Box> boxes;
    while (elements.size() > 0) {
        Box& box = boxes.emplace_back(Box{index_at(elements.first, dims, strides), dims});
        std::size_t axis = 0;
        for (; elements.first % strides[axis] != 0 || strides[axis] > elements.size(); ++axis) {
            box.dims[axis] = 1;
        }
        box.dims[axis] = std::min(elements.size() / strides[axis], dims[axis] - box.first[axis]);
        elements.first += box.size();
    }
    return boxes;
}

Grid::Grid(Dims dims, Dims tile) : dims_(std::move(dims)), tile_(std::move(tile)), counts_(dims_.size()) {
    std::ranges::transform(dims_, tile_, counts_.begin(), divide_up);
}

Grid Grid::fitting(const Dims& dims, const Dims& strides, std::int64_t most, Dims granule) {
    granule.resize(dims.size(), 1);
    std::ranges::transform(granule, dims, granule.begin(), std::ranges::min);
    Dims tile = granule;
    for (const std::size_t axis : fastest_first(strides)) {
        const std::int64_t granules = divide_up(dims[axis], granule[axis]);
        const std::int64_t pieces = divide_up(granules, std::max<std::int64_t>(most / product(tile), 1));
        tile[axis] = std::min(divide_up(granules, pieces) * granule[axis], dims[axis]);
        if (pieces > 1) {
            break;
        }
    }
    return {dims, tile};
}

Box Grid::operator[](std::int64_t number) const {
    return span({index_at(number, counts_, packed_strides(counts_)), Dims(dims_.size(), 1)});
}

Box Grid::span(const Box& tiles) const {
    Box box = tiles;
    for (std::size_t axis = 0; axis < dims_.size(); ++axis) {
        box.first[axis] *= tile_[axis];
        box.dims[axis] = std::min(box.dims[axis] * tile_[axis], dims_[axis] - box.first[axis]);
    }
    return box;
}

}  // namespace claimgate
