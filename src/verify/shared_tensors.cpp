#include "verify/shared_tensors.hpp"

#include <algorithm>
#include <cstring>

#include "base/hash.hpp"
#include "catalog/buffer_keys.hpp"
#include "tensor/layout.hpp"

namespace claimgate {
namespace {

constexpr std::uint64_t guard_size = 4096;
// A whole page, so that alignment stays. What an old address holds is then a guard, or other elements.
constexpr std::uint64_t distance_moved = 4096;

constexpr std::int64_t piece_size = 1 << 18;

// Around an input, a NaN, which spoils any result that it gets into. Around an output, a tiny number,
// since adding to a NaN would leave no trace.
std::byte guard_byte(bool is_input) {
    return is_input ? std::byte{0xff} : std::byte{0x05};
}

// An owner's buffer reaches as far as its views do.
std::uint64_t buffer_size(const Tensor& tensor, const Graph& graph) {
    std::int64_t size = tensor.storage_bytes();
    for (const Tensor& other : graph.tensors) {
        if (other.view && other.view->owner == tensor.uid) {
            size = std::max(size, other.view->byte_offset + other.storage_bytes());
        }
    }
    return size;
}

// Views are not listed.
BufferTable lay_out(const Graph& graph) {
    BufferTable table{.guard_size = guard_size};
    const bool has_views =
        std::ranges::any_of(graph.tensors, [](const Tensor& tensor) { return tensor.view.has_value(); });
    for (const Tensor& tensor : graph.tensors) {
        if (!tensor.is_virtual && !tensor.view) {
            const std::uint64_t size = has_views ? buffer_size(tensor, graph) : tensor.storage_bytes();
            const std::uint64_t start = tensor.start_offset;
            table.places.push_back({.uid = tensor.uid,
                                    .offset = table.memory_size + guard_size + start,
                                    .size = size,
                                    .start_offset = start});
            table.memory_size +=
                (start + size + 3 * guard_size - 1) / guard_size * guard_size + distance_moved;
        }
    }
    return table;
}

std::span<const std::byte> piece_of(std::span<const std::byte> bytes, std::int64_t number) {
    return bytes.subspan(number * piece_size, std::min(piece_size, std::ssize(bytes) - number * piece_size));
}

std::vector<std::uint64_t> hash_pieces(std::span<const std::byte> bytes) {
    std::vector<std::uint64_t> hashes(divide_up(std::ssize(bytes), piece_size));
    for_each_task(std::ssize(hashes),
                  [&](std::int64_t number) { hashes[number] = quick_hash(piece_of(bytes, number)); });
    return hashes;
}

}  // namespace

SharedTensors::SharedTensors(const Graph& graph)
    : graph_(graph), table_(lay_out(graph)), memory_(table_.memory_size) {
    table_.memory_name = memory_->name();
    table_.memory_size = memory_->bytes().size();
    for (const Tensor* input : graph.inputs()) {
        if (!input->view) {
            inputs_[input->uid] = {};
        }
    }
}

BufferTable SharedTensors::table() const {
    BufferTable table = table_;
    for (const Tensor& tensor : graph_.tensors) {
        if (const std::optional<View>& view = tensor.view) {
            const BufferPlace& owner = *std::ranges::find(table_.places, view->owner, &BufferPlace::uid);
            const std::uint64_t offset = owner.offset + view->byte_offset;
            table.places.push_back({tensor.uid, offset, static_cast<std::uint64_t>(tensor.storage_bytes()),
                                    true, view->owner, offset % buffer_alignment});
        }
    }
    return table;
}

std::span<std::byte> SharedTensors::data(const BufferPlace& place) const {
    return memory_->bytes().subspan(place.offset, place.size);
}

std::span<std::byte> SharedTensors::guard_before(const BufferPlace& place) const {
    return memory_->bytes().subspan(place.offset - guard_size, guard_size);
}

std::span<std::byte> SharedTensors::guard_after(const BufferPlace& place) const {
    return memory_->bytes().subspan(place.offset + place.size, guard_size);
}

void SharedTensors::move(bool takes_inputs_along) {
    is_moved_ = !is_moved_;
    for (BufferPlace& place : table_.places) {
        const std::byte* from = data(place).data();
        place.offset = is_moved_ ? place.offset + distance_moved : place.offset - distance_moved;
        if (takes_inputs_along && is_input(place)) {
            std::memmove(data(place).data(), from, place.size);
        }
    }
}

TensorSpans SharedTensors::input_buffers() const {
    TensorSpans spans;
    for (const BufferPlace& place : table_.places) {
        if (is_input(place)) {
            spans[place.uid] = data(place);
        }
    }
    return spans;
}

TensorSpans SharedTensors::spans() const {
    TensorSpans spans;
    for (const BufferPlace& place : table().places) {
        spans[place.uid] = data(place).first(graph_.tensor(place.uid).storage_bytes());
    }
    return spans;
}

void SharedTensors::draw_inputs() const {
    for (const auto& [uid, bytes] : input_buffers()) {
        std::ranges::fill(bytes.subspan(graph_.tensor(uid).storage_bytes()),
                          std::byte{0});  // Only views lie there.
    }
    TensorSpans inputs = spans();
    std::erase_if(inputs, [&](const auto& each) {
        return !inputs_.contains(each.first) && !graph_.tensor(each.first).view;
    });
    (*draw_)(inputs);
}

void SharedTensors::load_inputs(const DrawInputs& draw) {
    draw_ = &draw;
    draw_inputs();
    for (const auto& [uid, bytes] : input_buffers()) {
        inputs_[uid] = hash_pieces(bytes);
    }
}

void SharedTensors::prepare(numerics::Marker marker) {
    for (const BufferPlace& place : table_.places) {
        if (!is_input(place)) {
            numerics::mark_unwritten(graph_.tensor(place.uid).type, marker, data(place));
        }
        std::ranges::fill(guard_before(place), guard_byte(is_input(place)));
        std::ranges::fill(guard_after(place), guard_byte(is_input(place)));
    }
}

std::vector<std::string> SharedTensors::changed_inputs() const {
    struct Change {
        std::int64_t number;
        std::vector<std::byte> piece;
    };
    const TensorSpans buffers = input_buffers();
    std::map<Uid, Change> changes;
    for (const auto& [uid, bytes] : buffers) {
        const Hashes now = hash_pieces(bytes);
        if (const auto number = std::ranges::mismatch(now, inputs_.at(uid)).in1 - now.begin();
            number < std::ssize(now)) {
            const std::span piece = piece_of(bytes, number);
            changes[uid] = {number, std::vector(piece.begin(), piece.end())};
        }
    }
    if (!changes.empty()) {
        draw_inputs();
    }
    std::vector<std::string> found;
    for (const auto& [uid, change] : changes) {
        const auto byte = std::ranges::mismatch(change.piece, piece_of(buffers.at(uid), change.number)).in1;
        const std::int64_t offset = change.number * piece_size + (byte - change.piece.begin());
        found.push_back(sformat("{}: an input, but changed, first at element offset {}",
                                graph_.tensor(uid).label(), offset / element_size(graph_.tensor(uid).type)));
    }
    return found;
}

std::vector<std::string> SharedTensors::stray_writes(numerics::Marker marker) const {
    std::vector<std::string> found = changed_inputs();
    for (const BufferPlace& place : table_.places) {
        const Tensor& tensor = graph_.tensor(place.uid);
        const auto is_changed = [pattern = guard_byte(is_input(place))](std::byte byte) {
            return byte != pattern;
        };
        const std::span before = guard_before(place);
        if (const auto reach = before.end() - std::ranges::find_if(before, is_changed); reach > 0) {
            found.push_back(
                sformat("{}: written up to {} before its start", tensor.label(), counted(reach, "byte")));
        }
        const std::span after = guard_after(place);
        if (const auto reach = after.rend() - std::find_if(after.rbegin(), after.rend(), is_changed);
            reach > 0) {
            found.push_back(
                sformat("{}: written up to {} past its end", tensor.label(), counted(reach, "byte")));
        }
        if (const auto gap =
                is_input(place) ? std::nullopt : numerics::first_changed_gap(tensor, marker, data(place))) {
            found.push_back(sformat("{}: written in a gap between its elements, first at element offset {}",
                                    tensor.label(), *gap));
        }
    }
    return found;
}

TensorViews SharedTensors::views() const {
    return views_of(spans());
}

}  // namespace claimgate
