#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "tensor/data_type.hpp"

namespace claimgate {

using Uid = std::int64_t;
using Dims = std::vector<std::int64_t>;

inline constexpr std::size_t max_rank = 16;

// A key that claimgate does not interpret. It is kept, so that writing a graph loses nothing.
struct OtherKey {
    std::string name;
    std::string json;
    std::string group;  // The object of a node that holds it, such as "inputs". Empty at the top.
};
using OtherKeys = std::vector<OtherKey>;

enum class ValueType { Float32, Float64, Float16, BFloat16, Int32, Int64, Bool, Float8 };
inline constexpr auto value_types =
    spell<ValueType>("value type", "Float32Value", "Float64Value", "Float16Value", "BFloat16Value",
                     "Int32Value", "Int64Value", "BoolValue", "Float8Value");

// A scalar whose value is written in the graph.
struct BakedValue {
    double number = 0;
    ValueType type = ValueType::Float32;
    std::int64_t integer = 0;  // For the integer types, since `number` rounds the largest.

    // Whether `number` is a one-byte type's byte, and not what that means.
    bool is_bit_pattern() const { return type == ValueType::Float8; }
};

// A tensor with no memory of its own, which lies in that of another input.
struct View {
    Uid owner = 0;
    std::int64_t byte_offset = 0;
};

// Where an output's batches get their numbers of rows: from an input that lists them, or a ragged tensor.
struct LiveRows {
    std::size_t axis = 0;
    Uid source = 0;
};

// The rows that each batch (each index on axis 0) really has, and where they are.
struct Batches {
    std::size_t axis = 0;  // Of the rows.
    Dims lengths;
    Dims starts;  // In elements.
    std::int64_t storage_elements = 0;
    bool overlap = false;
};

inline constexpr std::int64_t default_alignment = 16;
// The axis of positions in attention's tensors, which are [batch, head, position, feature].
inline constexpr std::size_t sequence_axis = 2;

struct Tensor {
    Uid uid = 0;
    std::string name;
    DataType type = DataType::Unset;  // Never Unset in a parsed graph.
    Dims dims;                        // In logical order, whatever the layout.
    Dims strides;                     // In elements.
    bool is_virtual = false;
    std::optional<BakedValue> baked;
    bool is_runtime_scalar = false;
    std::optional<std::int64_t> alignment;  // In bytes.
    // An input that says where each batch starts, in units of the multiplier. `strides[0]` is then unused.
    std::optional<Uid> ragged_offsets;
    std::optional<std::int64_t> ragged_multiplier;
    OtherKeys other_keys;
    bool rounds_to_nearest = false;  // Otherwise a kernel may also truncate what it stores as an integer.

    // This comes from a case's metadata; see catalog/buffer_keys.hpp.
    std::optional<View> view;
    std::int64_t start_offset = 0;  // Bytes past an aligned address.
    std::optional<LiveRows> live_rows;

    // This comes from a case's data; see graph/batches.hpp.
    std::optional<Batches> batches;
    Dims pinned_values;  // Of an input on which some batches rest. Every pass gets these.

    std::size_t rank() const { return dims.size(); }

    // These throw an Error on overflow.
    std::int64_t element_count() const;
    // Less those in rows that a batch lacks.
    std::int64_t live_element_count() const;
    // The elements from the first to the last, gaps included.
    std::int64_t storage_elements() const;
    std::int64_t storage_bytes() const;
    // Whether it is plain that several elements lie in one place.
    bool overlaps_itself() const;

    // 'tensor "x" (uid 1)'.
    std::string label() const;
};

// Throws an Error on overflow.
std::int64_t product(std::span<const std::int64_t> extents);
// Row-major strides with no gaps.
Dims packed_strides(const Dims& dims);
// Strides with no gaps in which axis 1 varies fastest: NHWC and its kin.
Dims channels_last_strides(const Dims& dims);
// Adds leading axes of 1, up to that rank.
Dims with_rank(Dims dims, std::size_t rank);
// The larger extent on each axis, with the last axes lined up.
Dims broadcast(const Dims& a, const Dims& b);
// [1, C, 1, ...] for an image of [N, C, ...].
Dims per_channel(const Dims& image);
// "[2, 3, 8, 8]".
std::string describe(const Dims& dims);
// Throws an Error if one is negative, or their product is too large.
Dims parse_extents(const json::Value& list);

}  // namespace claimgate
