#include "graph/batches.hpp"

#include <numeric>
#include <ranges>
#include <set>

#include "base/checked.hpp"
#include "tensor/array.hpp"
#include "tensor/generate.hpp"
#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"
#include "tensor/random.hpp"

namespace claimgate {
namespace {

using IntegerLists = std::map<Uid, Dims>;

bool is_ragged_buffer(const Tensor& tensor) {
    return tensor.ragged_offsets && !tensor.is_virtual;
}

// The groups of ragged tensors that have the same lengths. One that is not attention's is a group of its own.
std::vector<op::Sequences> ragged_groups(const Graph& graph) {
    std::vector<op::Sequences> groups;
    std::set<Uid> grouped;
    const auto add = [&](op::Sequences group) {
        std::erase_if(group.tensors, [&](Uid uid) {
            return !is_ragged_buffer(graph.tensor(uid)) || !grouped.insert(uid).second;
        });
        if (!group.tensors.empty()) {
            groups.push_back(std::move(group));
        }
    };
    for (const Node& node : graph.nodes) {
        if (const auto* sdpa = std::get_if<op::Sdpa>(&node.op)) {
            add(sdpa->query_side());
            add(sdpa->key_side());
        }
    }
    for (const Tensor& tensor : graph.tensors) {
        add({{tensor.uid}});
    }
    return groups;
}

Dims integers_in(const Tensor& tensor, std::span<const std::byte> bytes) {
    const Array array = to_array(tensor, bytes, Box::whole(tensor.dims), packed_strides(tensor.dims));
    Dims integers;
    for (const double value : array.values) {
        constexpr double largest_exact = 0x1p53;
        if (value < 0 || value > largest_exact) {
            throw Error(sformat("{} holds {}, which is no length or offset", tensor.label(), value));
        }
        integers.push_back(static_cast<std::int64_t>(value));
    }
    return integers;
}

Dims differences(const Dims& totals) {
    Dims steps(totals.size() - 1);
    std::transform(totals.begin() + 1, totals.end(), totals.begin(), steps.begin(), std::minus{});
    return steps;
}

Dims running_totals(const Dims& steps) {
    Dims totals(steps.size() + 1, 0);
    std::partial_sum(steps.begin(), steps.end(), totals.begin() + 1, checked_add);
    return totals;
}

// Such an axis steps over the rows of all batches, as the heads of statistics often do.
bool is_outside_the_rows(const Tensor& ragged, std::size_t axis) {
    return axis != 0 && axis != sequence_axis && ragged.dims[axis] > 1 &&
           ragged.strides[axis] >= ragged.strides[sequence_axis];
}

// How far the elements reach that lie before the rows of all batches come round again.
std::int64_t room_for_rows(const Tensor& ragged) {
    std::int64_t room = std::numeric_limits<std::int64_t>::max();
    for (std::size_t axis = 0; axis < ragged.rank(); ++axis) {
        room = is_outside_the_rows(ragged, axis) ? std::min(room, ragged.strides[axis]) : room;
    }
    return room;
}

Batches batches_at(const Tensor& ragged, const Dims& offsets, const Dims& lengths) {
    Batches batches{.axis = sequence_axis, .lengths = lengths};
    const std::int64_t multiplier = ragged.ragged_multiplier.value_or(1);
    std::int64_t end = checked_multiply(std::ranges::max(offsets), multiplier);
    std::vector<std::pair<std::int64_t, std::int64_t>> blocks;
    for (std::size_t batch = 0; batch < lengths.size(); ++batch) {
        const std::int64_t start = batches.starts.emplace_back(offsets[batch] * multiplier);
        if (lengths[batch] > 0) {
            blocks.emplace_back(
                start, checked_add(start, checked_multiply(lengths[batch], ragged.strides[sequence_axis])));
            end = std::max(end, blocks.back().second);
        }
    }
    std::ranges::sort(blocks);
    const auto collide = [](const auto& a, const auto& b) { return a.second > b.first; };
    batches.overlap =
        std::ranges::adjacent_find(blocks, collide) != blocks.end() || end > room_for_rows(ragged);

    std::int64_t within_a_row = 1;
    batches.storage_elements = end;
    for (const std::size_t axis : {1, 3}) {
        const std::int64_t reach = (ragged.dims[axis] - 1) * ragged.strides[axis];
        std::int64_t& total = is_outside_the_rows(ragged, axis) ? batches.storage_elements : within_a_row;
        total = checked_add(total, reach);
    }
    if (within_a_row > ragged.strides[sequence_axis]) {
        throw Error(sformat("{} is ragged, but strides {} make its rows overlap", ragged.label(),
                            describe(ragged.strides)));
    }
    return batches;
}

class BatchPlanner {
public:
    BatchPlanner(Graph& graph, IntegerLists known, std::uint64_t seed)
        : graph_(graph), known_(std::move(known)), random_(seed) {}

    void run() {
        if (has_positions_before_heads(graph_)) {
            swap_positions_and_heads(graph_);
        }
        for (const op::Sequences& group : ragged_groups(graph_)) {
            lay_out(group);
        }
        for (Tensor& tensor : graph_.tensors) {
            if (tensor.live_rows) {
                mark_live_rows(tensor);
            }
        }
        for (auto& [uid, values] : known_) {
            graph_.tensor(uid).pinned_values = std::move(values);
        }
    }

private:
    const Dims* known(op::Port port) const {
        return port && known_.contains(*port) ? &known_.at(*port) : nullptr;
    }

    // The last batch is full.
    Dims drawn_lengths(const Tensor& tensor, std::int64_t longest) const {
        Dims lengths(tensor.dims[0], longest);
        for (std::int64_t batch = 0; batch + 1 < tensor.dims[0]; ++batch) {
            lengths[batch] = 1 + random_.branch(tensor.uid).below(longest, batch);
        }
        return lengths;
    }

    // Of a batch, so that all of them fit in every tensor.
    std::int64_t longest_in(const op::Sequences& group) const {
        std::int64_t longest = std::numeric_limits<std::int64_t>::max();
        for (const Uid uid : group.tensors) {
            const Tensor& ragged = graph_.tensor(uid);
            const std::int64_t share = room_for_rows(ragged) / ragged.strides[sequence_axis] / ragged.dims[0];
            longest = std::min({longest, ragged.dims[sequence_axis], share});
        }
        return std::max<std::int64_t>(longest, 1);
    }

    static Dims rows_between(const Dims& offsets, const Tensor& ragged) {
        Dims rows = differences(offsets);
        for (std::int64_t& count : rows) {
            const std::int64_t elements = checked_multiply(count, ragged.ragged_multiplier.value_or(1));
            if (elements % ragged.strides[sequence_axis] != 0) {
                throw Error(sformat("the offsets of {} are {} apart, which is no whole number of rows",
                                    ragged.label(), counted(elements, "element")));
            }
            count = elements / ragged.strides[sequence_axis];
        }
        return rows;
    }

    static Dims offsets_of(const Dims& rows, const Tensor& ragged) {
        const std::int64_t multiplier = ragged.ragged_multiplier.value_or(1);
        Dims offsets = running_totals(rows);
        for (std::int64_t& offset : offsets) {
            const std::int64_t elements = checked_multiply(offset, ragged.strides[sequence_axis]);
            if (elements % multiplier != 0) {
                throw Error(
                    sformat("the rows of {} are no multiple of its ragged_offset_multiplier, so its offsets "
                            "need a fill",
                            ragged.label()));
            }
            offset = elements / multiplier;
        }
        return offsets;
    }

    Dims lengths_of(const op::Sequences& group) const {
        if (const Dims* lengths = known(group.lengths)) {
            return *lengths;
        }
        if (const Dims* totals = known(group.cumulative_lengths)) {
            return differences(*totals);
        }
        for (const Uid uid : group.tensors) {
            if (const Dims* offsets = known(graph_.tensor(uid).ragged_offsets)) {
                return rows_between(*offsets, graph_.tensor(uid));
            }
        }
        return drawn_lengths(graph_.tensor(group.tensors.front()), longest_in(group));
    }

    void lay_out(const op::Sequences& group) {
        const Dims lengths = lengths_of(group);
        Dims blocks = lengths;
        if (group.lengths) {
            known_.try_emplace(*group.lengths, lengths);
            // An extra row exposes a kernel that takes its lengths from the offsets.
            for (std::int64_t& rows : blocks) {
                rows += rows < longest_in(group) ? 1 : 0;
            }
        }
        if (group.cumulative_lengths) {
            known_.try_emplace(*group.cumulative_lengths, running_totals(lengths));
        }
        for (const Uid uid : group.tensors) {
            Tensor& ragged = graph_.tensor(uid);
            check_lengths(ragged, sequence_axis, lengths);
            if (known(ragged.ragged_offsets) == nullptr) {
                known_[*ragged.ragged_offsets] = offsets_of(blocks, ragged);
            }
            ragged.batches = batches_at(ragged, *known(ragged.ragged_offsets), lengths);
            if (ragged.batches->overlap && graph_.is_output(ragged)) {
                throw Error(sformat("{} is an output, but its offsets and lengths make batches overlap",
                                    ragged.label()));
            }
        }
    }

    void mark_live_rows(Tensor& output) {
        const auto [axis, source] = *output.live_rows;
        const std::optional<Batches>& like = graph_.tensor(source).batches;
        const Dims& lengths =
            like ? like->lengths
                 : known_.try_emplace(source, drawn_lengths(output, output.dims[axis])).first->second;
        check_lengths(output, axis, lengths);
        output.batches =
            Batches{axis, lengths, progression(output.dims[0], output.strides[0]), output.storage_elements()};
    }

    static void check_lengths(const Tensor& tensor, std::size_t axis, const Dims& lengths) {
        for (const std::int64_t length : lengths) {
            if (length < 0 || length > tensor.dims[axis]) {
                throw Error(sformat("a batch of {} would have {} rows, but may have 0 to {}", tensor.label(),
                                    length, tensor.dims[axis]));
            }
        }
        if (std::ranges::max(lengths) == 0) {
            throw Error(sformat("no batch of {} has any rows", tensor.label()));
        }
    }

    Graph& graph_;
    IntegerLists known_;
    Random random_;
};

}  // namespace

bool has_batches(const Graph& graph) {
    return std::ranges::any_of(
        graph.tensors, [](const Tensor& tensor) { return tensor.ragged_offsets || tensor.live_rows; });
}

std::vector<const Tensor*> batch_inputs(const Graph& graph) {
    std::map<Uid, const Tensor*> inputs;
    const auto add = [&](op::Port port, const Tensor& served, std::int64_t spare) {
        if (!port) {
            return;
        }
        const Tensor& input = graph.tensor(*port);
        const std::int64_t count = checked_add(served.dims[0], spare);
        if (input.is_virtual || input.view || graph.is_output(input) || !is_wide_integer(input.type) ||
            input.element_count() != count || input.overlaps_itself()) {
            throw Error(
                sformat("for the batches of {}, {} must be an int32 or int64 input of its own, with {}",
                        served.label(), input.label(), counted(count, "element")));
        }
        if (input.storage_elements() > max_batches + 1) {
            throw Error(
                sformat("{} is too long; the limit is {} batches", input.label(), with_commas(max_batches)));
        }
        inputs[*port] = &input;
    };
    for (const op::Sequences& group : ragged_groups(graph)) {
        for (const Uid uid : group.tensors) {
            const Tensor& ragged = graph.tensor(uid);
            if (ragged.rank() != 4 || ragged.strides[sequence_axis] == 0 ||
                ragged.ragged_multiplier.value_or(1) < 1) {
                throw Error(
                    sformat("{} is ragged, so it must have a rank of 4, a stride between its rows, and a "
                            "positive multiplier",
                            ragged.label()));
            }
            add(ragged.ragged_offsets, ragged, 1);
            add(group.lengths, ragged, 0);
            add(group.cumulative_lengths, ragged, 1);
        }
    }
    for (const Tensor& tensor : graph.tensors) {
        if (tensor.live_rows && !graph.tensor(tensor.live_rows->source).ragged_offsets) {
            add(tensor.live_rows->source, tensor, 0);
        }
    }
    const auto tensors = std::views::values(inputs);
    return {tensors.begin(), tensors.end()};
}

void lay_out_batches(Graph& graph, const TensorViews& stored) {
    IntegerLists known;
    for (const Tensor* input : batch_inputs(graph)) {
        known[input->uid] = integers_in(*input, stored.at(input->uid));
    }
    BatchPlanner(graph, std::move(known), 0).run();
}

void lay_out_batches(Graph& graph, std::uint64_t seed, const Fills& fills) {
    IntegerLists known;
    for (const Tensor* input : batch_inputs(graph)) {
        const Fill fill = fills.contains(input->uid) ? fills.at(input->uid) : Fill();
        if (input->baked || !std::holds_alternative<std::monostate>(fill.recipe)) {
            TensorBytes bytes(input->storage_bytes());
            draw_input(*input, seed, fill, bytes);
            known[input->uid] = integers_in(*input, bytes);
        }
    }
    BatchPlanner(graph, std::move(known), seed).run();
}

}  // namespace claimgate
