#include "hipdnn/device_tensor.hpp"

#include "sdk/plugin.hpp"

namespace claimgate::hipdnn {
namespace {

// hipDNN leaves int4 at one element a byte.
std::size_t packed_width(DataType type) {
    return is_floating(type) && bit_width(type) < 8 ? bit_width(type) : 0;
}

// Bits count from the least significant one of the first byte.
void copy_bits(std::span<const std::byte> from, std::size_t from_bit, std::span<std::byte> to,
               std::size_t to_bit, std::size_t count) {
    for (; count > 0; --count, ++from_bit, ++to_bit) {
        const std::byte bit = (from[from_bit / 8] >> (from_bit % 8)) & std::byte{1};
        to[to_bit / 8] = (to[to_bit / 8] & ~(std::byte{1} << (to_bit % 8))) | (bit << (to_bit % 8));
    }
}

std::byte* aligned_up(std::byte* address, std::size_t alignment) {
    return address + (alignment - reinterpret_cast<std::uintptr_t>(address) % alignment) % alignment;
}

// An allocator gives the same address run after run. So the copy moves whenever the host's buffer does.
std::size_t shift_of(const claimgate_buffer& buffer, std::size_t alignment) {
    constexpr std::size_t page = 4096;
    const bool is_on_an_odd_page = reinterpret_cast<std::uintptr_t>(buffer.data) / page % 2 == 1;
    return sdk::with_all_fields(buffer).start_offset + (is_on_an_odd_page ? alignment : 0);
}

}  // namespace

DeviceTensor::DeviceTensor(const Device& device, const claimgate_buffer& buffer, DataType type,
                           std::size_t alignment)
    : device_(&device),
      buffer_(&buffer),
      packed_width_(packed_width(type)),
      size_(packed_width_ == 0 ? buffer.size : (buffer.size * packed_width_ + 7) / 8),
      memory_(device.allocate(2 * alignment + sdk::with_all_fields(buffer).start_offset + guard() + size_ +
                              guard())),
      data_(aligned_up(memory_.get() + guard(), alignment) + shift_of(buffer, alignment)) {
    device.upload(guard_before(), data_ - guard());
    device.upload(guard_after(), data_ + size_);
    if (packed_width_ == 0) {
        device.upload(host_data(), data_);
        return;
    }
    std::vector<std::byte> packed(size_);
    for (std::size_t i = 0; i < buffer.size; ++i) {
        copy_bits(host_data(), 8 * i, packed, packed_width_ * i, packed_width_);
    }
    device.upload(packed, data_);
}

void DeviceTensor::copy_back() const {
    device_->download(data_ - guard(), guard_before());
    device_->download(data_ + size_, guard_after());
    if (packed_width_ == 0) {
        device_->download(data_, host_data());
        return;
    }
    std::vector<std::byte> packed(size_);
    device_->download(data_, packed);
    for (std::size_t i = 0; i < buffer_->size; ++i) {
        copy_bits(packed, packed_width_ * i, host_data(), 8 * i, packed_width_);
    }
}

}  // namespace claimgate::hipdnn
