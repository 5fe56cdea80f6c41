#pragma once

#include <array>
#include <memory>

#include "onnx/model.hpp"
#include "tensor/buffer.hpp"

namespace claimgate::programs {

// One value of a program, in row-major order.
struct Data {
    onnx::Type type = onnx::Type::Undefined;  // As the engine stores it.
    Dims dims;
    bool is_widened = false;  // Its elements are float64 here, and were never rounded to that type.
    bool is_opaque = false;   // It is a sequence or the like, which only Python can read.
    std::span<const std::byte> bytes;
    std::shared_ptr<const TensorBytes> owner;  // Null if the bytes are borrowed.

    // These give other contents with the same type and dims.
    Data with_bytes(TensorBytes other) const;
    Data with_numbers(const Buffer<double>& numbers) const;

    // Whether it is of a type that the reference widens: float, double, half or bfloat16.
    bool is_real() const;
    // Unset if numbers() cannot read it.
    DataType stored_type() const;
    Buffer<double> numbers() const;

    bool is(const Data& other) const { return bytes.data() == other.bytes.data(); }
};

// Copies data whose bytes have those strides.
Data in_row_major_order(const Data& data, const Dims& strides);

// A program is evaluated in several runs at once. One is exact. In the noisy ones, each op makes errors of
// the size that a correct kernel does. The last is exact too, on other inputs.
inline constexpr std::size_t noisy_run_count = 4;
inline constexpr std::size_t run_on_other_inputs = 1 + noisy_run_count;

// Runs that agree share their bytes.
struct Value {
    std::array<Data, run_on_other_inputs + 1> runs;
    bool is_constant = false;  // It follows from weights and shapes alone.
    bool is_unknown = false;   // Rounding decides the dims of it, or of something before it.

    static Value same_in_each_run(const Data& data, bool is_constant = false);

    // The same elements under other dims.
    Value with_dims(const Dims& dims) const;

    const Data& exact() const { return runs.front(); }
    std::span<Data> noisy() { return std::span(runs).subspan(1, noisy_run_count); }
    std::span<const Data> noisy() const { return std::span(runs).subspan(1, noisy_run_count); }
    bool is_noisy() const { return !noisy().front().is(exact()); }
};

}  // namespace claimgate::programs
