#include "numerics/compare/markers.hpp"

#include <array>
#include <cstring>

#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"
#include "tensor/stored.hpp"

namespace claimgate::numerics {
namespace {

// The element's bytes are the lowest.
std::uint64_t bits_of(DataType type, Marker marker) {
    switch (type) {
    case DataType::Double:
        return 0x7ffa5a5a5a5a5a5a;
    case DataType::Float:
        return 0x7fda5a5a;
    case DataType::Half:
        return 0x7f5a;
    case DataType::BFloat16:
        return 0x7fda;
    default:
        const double end = marker == Marker::Lowest ? format_of(type).lowest : format_of(type).largest;
        std::uint64_t bits = 0;
        encode(type, {&end, 1}, reinterpret_cast<std::byte*>(&bits), 1);
        return bits;
    }
}

}  // namespace

bool has_spare_nan(DataType type) {
    return is_floating(type) && element_size(type) > 1;
}

std::vector<Marker> markers_for(const Graph& graph) {
    if (std::ranges::all_of(graph.outputs(), has_spare_nan, &Tensor::type)) {
        return {Marker::Lowest};
    }
    return {Marker::Lowest, Marker::Largest};
}

void mark_unwritten(DataType type, Marker marker, std::span<std::byte> bytes) {
    std::array<std::byte, 4096> pattern;
    const std::uint64_t bits = bits_of(type, marker);
    for (std::size_t at = 0; at < std::min(pattern.size(), bytes.size()); at += element_size(type)) {
        std::memcpy(&pattern[at], &bits, element_size(type));
    }
    for_each_span(std::ssize(bytes), [&](std::int64_t first, std::int64_t count) {
        for (const std::int64_t end = first + count; first < end; first += std::ssize(pattern)) {
            std::memcpy(&bytes[first], pattern.data(),
                        std::min<std::int64_t>(std::ssize(pattern), end - first));
        }
    });
}

bool holds_marker(DataType type, Marker marker, const std::byte* element) {
    const std::uint64_t bits = bits_of(type, marker);
    return std::memcmp(element, &bits, element_size(type)) == 0;
}

std::optional<std::int64_t> first_changed_gap(const Tensor& tensor, Marker marker,
                                              std::span<const std::byte> bytes) {
    if (tensor.storage_elements() <= tensor.live_element_count()) {
        return std::nullopt;
    }
    // A kernel may pad a batch with the rows that it lacks, so those are no gap.
    Tensor padded = tensor;
    if (padded.batches) {
        std::ranges::fill(padded.batches->lengths, padded.dims[padded.batches->axis]);
    }
    const std::vector<bool> is_element = offsets_in(stored_parts(padded, Box::whole(tensor.dims)), tensor);
    const std::uint64_t bits = bits_of(tensor.type, marker);
    const std::int64_t size = element_size(tensor.type);
    for (std::int64_t offset = 0; offset < std::ssize(is_element); ++offset) {
        if (!is_element[offset] && std::memcmp(&bytes[offset * size], &bits, size) != 0) {
            return offset;
        }
    }
    return std::nullopt;
}

}  // namespace claimgate::numerics
