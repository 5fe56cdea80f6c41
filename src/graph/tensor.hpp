#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/data_type.hpp"

namespace claimgate {

using Uid = std::int64_t;
using Dims = std::vector<std::int64_t>;

inline constexpr std::size_t max_rank = 16;

// A scalar whose value is written in the graph.
struct BakedValue {
    double number = 0;
    bool is_bit_pattern = false;  // For one-byte types, `number` is the byte, not what it means.
};

struct Tensor {
    Uid uid = 0;
    std::string name;
    DataType type = DataType::Unset;  // Never Unset in a parsed graph.
    Dims dims;                        // In logical order, whatever the layout.
    Dims strides;                     // In elements.
    bool is_virtual = false;
    std::optional<BakedValue> baked;
    bool is_runtime_scalar = false;
    std::optional<Uid> ragged_offsets;

    std::size_t rank() const { return dims.size(); }

    // These throw an Error on overflow.
    std::int64_t element_count() const;
    // The elements from the first to the last, gaps included.
    std::int64_t storage_elements() const;
    std::int64_t storage_bytes() const;

    // 'tensor "x" (uid 1)'.
    std::string label() const;
};

// Throws an Error on overflow.
std::int64_t product(std::span<const std::int64_t> extents);
// Row-major strides with no gaps.
Dims packed_strides(const Dims& dims);
// Strides with no gaps in which axis 1 varies fastest: NHWC and its kin.
Dims channels_last_strides(const Dims& dims);
// "[2, 3, 8, 8]".
std::string describe(const Dims& dims);

}  // namespace claimgate
