#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "tensor/tensor.hpp"

namespace claimgate {

// A fixed number of elements that start out uninitialised, and are never copied by accident.
template <class T>
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(std::int64_t size)
        : elements_(std::make_unique_for_overwrite<T[]>(size)), size_(static_cast<std::size_t>(size)) {}
    Buffer(Buffer&& other) noexcept
        : elements_(std::move(other.elements_)), size_(std::exchange(other.size_, 0)) {}
    Buffer& operator=(Buffer&& other) noexcept {
        elements_ = std::move(other.elements_);
        size_ = std::exchange(other.size_, 0);
        return *this;
    }

    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    T* data() { return elements_.get(); }
    const T* data() const { return elements_.get(); }
    T* begin() { return data(); }
    const T* begin() const { return data(); }
    T* end() { return data() + size_; }
    const T* end() const { return data() + size_; }
    T& operator[](std::int64_t index) { return data()[index]; }
    const T& operator[](std::int64_t index) const { return data()[index]; }
    std::string_view raw() const { return {reinterpret_cast<const char*>(data()), size_ * sizeof(T)}; }

private:
    std::unique_ptr<T[]> elements_;
    std::size_t size_ = 0;
};

// A tensor as an engine or a golden file has it: Tensor::storage_bytes() bytes, laid out by its strides.
using TensorBytes = Buffer<std::byte>;
using TensorData = std::map<Uid, TensorBytes>;
using TensorViews = std::map<Uid, std::span<const std::byte>>;
using TensorSpans = std::map<Uid, std::span<std::byte>>;

inline TensorViews views_of(const auto& data) {
    return {data.begin(), data.end()};
}

inline TensorSpans spans_of(TensorData& data) {
    TensorSpans spans;
    for (auto& [uid, bytes] : data) {
        spans[uid] = bytes;
    }
    return spans;
}

// Allocates a buffer of zeros for each tensor.
inline TensorData allocate(const std::vector<const Tensor*>& tensors) {
    TensorData data;
    for (const Tensor* tensor : tensors) {
        std::ranges::fill(data[tensor->uid] = TensorBytes(tensor->storage_bytes()), std::byte{0});
    }
    return data;
}

}  // namespace claimgate
