#include "search/shrink/simplifications.hpp"

#include <algorithm>
#include <set>

#include "graph/common_names.hpp"
#include "graph/op_keys.hpp"
#include "numerics/inputs.hpp"
#include "search/layout.hpp"

namespace claimgate::search {
namespace {

using List = std::vector<Simplification>;

std::string called(const Tensor& tensor) {
    return tensor.name.empty() ? tensor.label() : tensor.name;
}

// After its op has changed.
void remake(Node& node) {
    Node made = make_node(node.op, node.compute_type);
    made.name = node.name;
    node = std::move(made);
}

// What nothing writes any more becomes an input, what nothing reads an output, and the rest goes.
void mend_ends(Specimen& specimen) {
    std::set<Uid> read, written, offsets;
    for (const Node& node : specimen.graph.nodes) {
        read.insert(node.reads.begin(), node.reads.end());
        written.insert(node.writes.begin(), node.writes.end());
    }
    for (Tensor& tensor : specimen.graph.tensors) {
        tensor.is_virtual = tensor.is_virtual && read.contains(tensor.uid) && written.contains(tensor.uid);
        if (tensor.ragged_offsets) {
            offsets.insert(*tensor.ragged_offsets);
        }
    }
    read.merge(offsets);
    std::erase_if(specimen.graph.tensors, [&](const Tensor& tensor) {
        return !read.contains(tensor.uid) && !written.contains(tensor.uid);
    });
    std::erase_if(specimen.fills, [&](const auto& fill) { return !read.contains(fill.first); });
}

// The node's readers take its operand instead. If it has none, the operand's writer takes over its output.
void bypass(Specimen& specimen, std::size_t index, Uid operand, Uid result) {
    Graph& graph = specimen.graph;
    const bool is_last = !graph.tensor(result).is_virtual;
    const Uid from = is_last ? operand : result;
    graph.nodes.erase(graph.nodes.begin() + static_cast<std::ptrdiff_t>(index));
    for (Node& node : graph.nodes) {
        if (!std::holds_alternative<op::Opaque>(node.op)) {
            op::for_each_port(node.op, [&](std::string_view, auto& port, bool) {
                if (port == from) {
                    port = is_last ? result : operand;
                }
            });
            remake(node);
        }
    }
    mend_ends(specimen);
}

void add_fewer_nodes(List& list, const Graph& graph) {
    const std::ptrdiff_t count = std::ssize(graph.nodes);
    for (std::ptrdiff_t size = count / 2; size > 0; size /= 2) {
        for (std::ptrdiff_t end = count; end >= size; end -= size) {
            list.push_back(
                {size == 1 ? "the " + common_name(graph.nodes[end - 1]) : "", [=](Specimen& specimen) {
                     const auto last = specimen.graph.nodes.begin() + end;
                     specimen.graph.nodes.erase(last - size, last);
                     mend_ends(specimen);
                 }});
        }
    }
    for (std::size_t index = 0; count > 1 && index < graph.nodes.size(); ++index) {
        const Node& node = graph.nodes[index];
        for (const Uid operand : node.writes.size() == 1 ? node.reads : std::vector<Uid>()) {
            if (graph.tensor(operand).is_virtual &&
                graph.tensor(operand).dims == graph.tensor(node.writes[0]).dims) {
                list.push_back({"", [=, result = node.writes[0]](Specimen& specimen) {
                                    bypass(specimen, index, operand, result);
                                }});
            }
        }
    }
}

// Of a port or a setting that an op can do without.
template <class Key>
bool is_optional_and_set(const Key& key) {
    if constexpr (requires { key.has_value(); } || std::same_as<Key, bool>) {
        return static_cast<bool>(key);
    }
    return false;
}

// Empties the ports and settings that have one of these names.
void leave_out(Specimen& specimen, std::size_t index, const std::vector<std::string>& names) {
    const auto empty_if_named = [&]<class Key>(std::string_view name, Key& key, auto... /*is_output*/) {
        if constexpr (!std::is_const_v<Key>) {
            if (is_optional_and_set(key) && std::ranges::count(names, name) > 0) {
                key = {};
            }
        }
    };
    Node& node = specimen.graph.nodes[index];
    op::for_each_port(node.op, empty_if_named);
    op::for_each_setting(node.op, empty_if_named);
    remake(node);
    mend_ends(specimen);
}

// The mode that stands for all of its kind.
std::optional<op::Any> with_plainest_mode(op::Any any) {
    using enum PointwiseMode;
    if (auto* pointwise = std::get_if<op::Pointwise>(&any)) {
        const auto [inputs, gives_boolean] = pointwise_signatures[pointwise->mode];
        const PointwiseMode binary =
            pointwise_modes[pointwise->mode].ends_with("_bwd") ? ReluBwd : (gives_boolean ? CmpGt : Add);
        const PointwiseMode plainest = inputs == 1 ? ReluFwd : binary;
        if (inputs > 2 || std::exchange(pointwise->mode, plainest) == plainest) {
            return std::nullopt;
        }
        pointwise->settings = {};
        return any;
    }
    auto* reduction = std::get_if<op::Reduction>(&any);
    if (reduction != nullptr &&
        std::exchange(reduction->mode, op::Reduction::Mode::Add) != op::Reduction::Mode::Add) {
        return any;
    }
    auto* conv = std::get_if<op::Convolution>(&any);
    if (conv != nullptr && conv->flips_filter()) {
        conv->mode = op::Convolution::Mode::CrossCorrelation;
        return any;
    }
    return std::nullopt;
}

void add_plainer_node(List& list, const Graph& graph, std::size_t index) {
    op::Any any = graph.nodes[index].op;
    std::vector<std::string> names;
    const auto note = [&](std::string_view name, const auto& key, auto... /*is_output*/) {
        if (is_optional_and_set(key)) {
            names.emplace_back(name);
        }
    };
    op::for_each_port(any, note);
    op::for_each_setting(any, note);
    // Some go only together, such as a mean and its variance.
    std::vector<std::vector<std::string>> choices{names, {"mean", "inv_variance"}};
    choices.resize(names.size() < 2 ? 0 : 1 + std::ranges::count(names, "mean"));
    for (const std::vector<std::string>& several : choices) {
        list.push_back({"", [=](Specimen& specimen) { leave_out(specimen, index, several); }});
    }
    for (const std::string& name : names) {
        list.push_back({name, [=](Specimen& specimen) { leave_out(specimen, index, {name}); }});
    }
    if (const std::optional<op::Any> plainer = with_plainest_mode(any)) {
        list.push_back({"", [=, changed = *plainer](Specimen& specimen) {
                            specimen.graph.nodes[index].op = changed;
                            remake(specimen.graph.nodes[index]);
                        }});
    }
}

void close_gaps(Tensor& tensor) {
    Layout layout = Layout::of(tensor.dims, tensor.strides);
    std::ranges::fill(layout.gaps, 0);
    tensor.strides = layout.strides_for(tensor.dims);
}

std::string gap_name(const Tensor& tensor, std::size_t axis) {
    if (axis + 2 == tensor.rank()) {
        return "the gap between rows of " + called(tensor);
    }
    return sformat("the gap along axis {} of {}", axis, called(tensor));
}

void add_plainer_strides(List& list, const Graph& graph) {
    const auto for_all = [&](void (*change)(Tensor&)) {
        list.push_back(
            {"", [=](Specimen& specimen) { std::ranges::for_each(specimen.graph.tensors, change); }});
    };
    for_all([](Tensor& tensor) { tensor.strides = packed_strides(tensor.dims); });
    for_all(close_gaps);
    for_all([](Tensor& tensor) {
        Layout layout = Layout::of(tensor.dims, tensor.strides);
        layout.order = Layout::row_major(tensor.rank()).order;
        tensor.strides = layout.strides_for(tensor.dims);
    });
    for (const Tensor& tensor : graph.tensors) {
        const auto add = [&](std::string what, const Layout& layout) {
            list.push_back(
                {std::move(what), [uid = tensor.uid, strides = layout.strides_for(tensor.dims)](
                                      Specimen& specimen) { specimen.graph.tensor(uid).strides = strides; }});
        };
        const Layout own = Layout::of(tensor.dims, tensor.strides);
        add(has_gaps(tensor) ? "" : "the layout of " + called(tensor), Layout::row_major(tensor.rank()));
        for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
            for (std::int64_t narrower = 0; narrower < std::min<std::int64_t>(own.gaps[axis], 2);
                 ++narrower) {
                Layout layout = own;
                layout.gaps[axis] = narrower;
                add(narrower == 0 ? gap_name(tensor, axis) : "", layout);
            }
        }
    }
}

void add_plainer_types(List& list, const Graph& graph) {
    std::set<DataType> types;
    for (const Tensor& tensor : graph.tensors) {
        types.insert(tensor.type);
    }
    for (const DataType type : types) {
        if (type != DataType::Float && is_floating(type)) {
            list.push_back({std::string(data_types[type]), [=](Specimen& specimen) {
                                Graph& changed = specimen.graph;
                                const auto replace = [&](DataType& own) {
                                    own = own == type ? DataType::Float : own;
                                };
                                std::ranges::for_each(changed.tensors, replace, &Tensor::type);
                                std::ranges::for_each(changed.nodes, replace, &Node::compute_type);
                                for (DataType* fallback :
                                     {&changed.io_type, &changed.compute_type, &changed.intermediate_type}) {
                                    replace(*fallback);
                                }
                            }});
        }
    }
}

// `back` counts from the last axis, which is 1.
void drop_axis(Graph& graph, std::size_t back) {
    const auto drop = [&](Dims& list) {
        if (list.size() >= back) {
            list.erase(list.end() - static_cast<std::ptrdiff_t>(back));
        }
    };
    for (Tensor& tensor : graph.tensors) {
        if (tensor.rank() > 1 && tensor.rank() >= back) {
            drop(tensor.dims);
            drop(tensor.strides);
        }
    }
    for (Node& node : graph.nodes) {
        op::for_each_setting(node.op, [&]<class Value>(std::string_view key, Value& value) {
            if constexpr (std::same_as<Value, Dims>) {
                drop(value);
            } else if constexpr (std::same_as<Value, std::int64_t>) {
                value -= key == "normalized_dim_count" && std::cmp_greater_equal(value, back) ? 1 : 0;
            }
        });
    }
}

void add_fewer_axes(List& list, const Graph& graph) {
    const std::size_t rank = std::ranges::max(graph.tensors, {}, &Tensor::rank).rank();
    for (std::size_t back = rank; rank > 1 && back > 0; --back) {
        const auto is_single = [&](const Tensor& tensor) {
            return tensor.rank() < back || tensor.dims[tensor.rank() - back] == 1;
        };
        if (std::ranges::all_of(graph.tensors, is_single)) {
            list.push_back({"", [=](Specimen& specimen) { drop_axis(specimen.graph, back); }});
        }
    }
}

}  // namespace

std::vector<Simplification> simplifications_of(const Specimen& specimen) {
    List list;
    for (const char* key : {"aliases", "start_offsets", "live_rows", "sample", "passes"}) {
        if (specimen.metadata.contains(key)) {
            list.push_back(
                {sformat("the metadata's {}", key), [=](Specimen& changed) { changed.metadata.erase(key); }});
        }
    }
    const Graph& graph = specimen.graph;
    if (graph.native != nullptr) {
        return list;
    }
    add_fewer_nodes(list, graph);
    add_plainer_strides(list, graph);
    add_plainer_types(list, graph);
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        add_plainer_node(list, graph, index);
    }
    const auto indices = numerics::index_inputs(graph);
    for (const auto& [uid, fill] : specimen.fills) {
        if (const Tensor* tensor = graph.find_tensor(uid); tensor != nullptr && !indices.contains(uid)) {
            list.push_back({"the values of " + called(*tensor),
                            [own = uid](Specimen& changed) { changed.fills.erase(own); }});
        }
    }
    add_fewer_axes(list, graph);
    return list;
}

}  // namespace claimgate::search
