#pragma once

#include <functional>

#include "graph/graph.hpp"
#include "host/messages.hpp"
#include "numerics/compare.hpp"
#include "verify/tensor_memory.hpp"

namespace claimgate {

// The buffers that an engine runs a graph on, each between two guard bands. They hold the only copy of the
// inputs, which the reference reads too.
class SharedTensors {
public:
    using DrawInputs = std::function<void(const TensorSpans&)>;

    explicit SharedTensors(const Graph& graph);

    BufferTable table() const;
    TensorViews views() const;

    // Gives every buffer another address, in the same memory.
    void move(bool takes_inputs_along);
    // `draw` must give the same each time, and live until the next call.
    void load_inputs(const DrawInputs& draw);
    // Marks every other buffer as unwritten, and lays the guards.
    void prepare(numerics::Marker marker);
    // A line for each guard band, input and output's gap that is no longer as it was. Inputs are put right.
    std::vector<std::string> stray_writes(numerics::Marker marker) const;

private:
    using Hashes = std::vector<std::uint64_t>;

    std::span<std::byte> data(const BufferPlace& place) const;
    std::span<std::byte> guard_before(const BufferPlace& place) const;
    std::span<std::byte> guard_after(const BufferPlace& place) const;
    bool is_input(const BufferPlace& place) const { return inputs_.contains(place.uid); }
    TensorSpans input_buffers() const;
    TensorSpans spans() const;  // Of every tensor, views too.
    void draw_inputs() const;
    std::vector<std::string> changed_inputs() const;

    const Graph& graph_;
    BufferTable table_;  // Without the views.
    TensorMemory memory_;
    std::map<Uid, Hashes> inputs_;  // A hash of each piece, as it was drawn.
    const DrawInputs* draw_ = nullptr;
    bool is_moved_ = false;
};

}  // namespace claimgate
