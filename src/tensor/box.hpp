#pragma once

#include <algorithm>
#include <vector>

#include "tensor/tensor.hpp"

// Parts of a tensor, and ways to cut one into tiles.
namespace claimgate {

struct Range {
    std::int64_t first = 0;
    std::int64_t end = 0;

    std::int64_t size() const { return end - first; }
    Range shifted(std::int64_t by) const { return {first + by, end + by}; }
    // Empty if they do not meet.
    Range within(Range other) const {
        const std::int64_t start = std::clamp(first, other.first, other.end);
        return {start, std::clamp(end, start, other.end)};
    }
};

// A range of indices on each axis.
struct Box {
    Dims first;
    Dims dims;

    static Box whole(const Dims& dims) { return {Dims(dims.size(), 0), dims}; }

    std::int64_t size() const { return product(dims); }
    Range range(std::size_t axis) const { return {first[axis], first[axis] + dims[axis]}; }
    Box with(std::size_t axis, Range range) const;
    bool contains(const Dims& index) const;
    // The part that a tensor of these dims has.
    Box within(const Dims& tensor) const;
    // The part of an operand that is broadcast over this box.
    Box projected(const Dims& operand) const;
};

// Boxes that hold a range of a tensor's elements, one after another in row-major order.
std::vector<Box> boxes_of(const Dims& dims, Range elements);

// Tiles of one size that cover a tensor, numbered in row-major order. The last on each axis may be smaller.
class Grid {
public:
    Grid(Dims dims, Dims tile);

    // Tiles of about `most` elements that are whole on the axes with the smallest `strides`, as far as they
    // can be. On each axis their extent is a multiple of the `granule`, if one is given.
    static Grid fitting(const Dims& dims, const Dims& strides, std::int64_t most, Dims granule = {});

    const Dims& tile() const { return tile_; }
    // How many tiles lie along each axis.
    const Dims& counts() const { return counts_; }
    std::int64_t size() const { return product(counts_); }

    Box operator[](std::int64_t number) const;
    // The elements of several tiles. `tiles` is a box within counts().
    Box span(const Box& tiles) const;

private:
    Dims dims_;
    Dims tile_;
    Dims counts_;
};

}  // namespace claimgate
