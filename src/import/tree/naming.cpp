#include "import/tree/naming.hpp"

#include <algorithm>

#include "base/overloaded.hpp"

namespace claimgate::importing {
namespace {

constexpr std::size_t longest_name = 64;

std::string node_name(const Node& node) {
    const auto* pointwise = std::get_if<op::Pointwise>(&node.op);
    return pointwise == nullptr ? node.op_name()
                                : camel_case(pointwise->function()) + (pointwise->is_backward() ? "Bwd" : "");
}

void add_unless(std::vector<std::string>& words, char letter, const Dims& setting, std::int64_t usual) {
    if (std::ranges::count(setting, usual) != std::ssize(setting)) {
        words.push_back(letter + join(setting, "x"));
    }
}

void add_settings(std::vector<std::string>& words, const Graph& graph, const Node& node) {
    std::visit(Overloaded{[&](const op::Convolution& conv) {
                              add_unless(words, 's', conv.stride, 1);
                              add_unless(words, 'p', conv.pre_padding, 0);
                              add_unless(words, 'd', conv.dilation, 1);
                          },
                          [&](const op::Resample& pool) {
                              words.emplace_back(pool.mode == op::Resample::Mode::MaxPool ? "max" : "avg");
                              add_unless(words, 'k', pool.window, 0);
                              add_unless(words, 's', pool.stride, 1);
                              add_unless(words, 'p', pool.pre_padding, 0);
                          },
                          [&](const op::Reduction& reduction) {
                              if (graph.nodes.size() == 1) {
                                  words.emplace_back(op::Reduction::modes[reduction.mode]);
                              }
                              words.push_back("to" + join(graph.tensor(reduction.out).dims, "x"));
                          },
                          [](const auto&) {}},
               node.op);
}

}  // namespace

std::string camel_case(std::string_view words) {
    std::string name;
    for (const std::string_view word : split(words, '_')) {
        if (!word.empty()) {
            name += static_cast<char>(std::toupper(static_cast<unsigned char>(word.front())));
            name += word.substr(1);
        }
    }
    return name;
}

std::string plain_name(std::string_view text) {
    std::string name;
    for (const char c : text.substr(0, longest_name)) {
        if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')) {
            name += c;
        } else if (!name.empty() && name.back() != '_') {
            name += '_';
        }
    }
    name.erase(name.find_last_not_of('_') + 1);
    return name.empty() ? "imported" : name;
}

std::string topology_name(const Graph& graph, std::string_view label) {
    constexpr std::size_t most_listed = 4;
    std::string name;
    for (const Node& node : graph.nodes) {
        name += node_name(node);
    }
    return plain_name(graph.nodes.size() > most_listed && !label.empty() ? camel_case(label) : name);
}

std::string shape_name(const Graph& graph) {
    const Node& node = graph.nodes.front();
    // Every direction of a convolution is known by its image and its filter.
    const auto* conv = std::get_if<op::Convolution>(&node.op);
    const std::vector<Uid> shown = conv != nullptr ? std::vector{conv->x, conv->w} : node.reads;
    if (shown.empty()) {
        return plain_name(node.op_name());
    }
    const Tensor& first = graph.tensor(shown.front());
    std::vector<std::string> words{join(first.dims, "x")};
    if (shown.size() == 2 || std::holds_alternative<op::Sdpa>(node.op)) {
        words.push_back(join(graph.tensor(shown[1]).dims, "x"));
    }
    add_settings(words, graph, node);
    words.emplace_back(data_types[first.type]);
    if (first.strides != packed_strides(first.dims)) {
        const bool is_channels_last = first.rank() > 2 && first.strides == channels_last_strides(first.dims);
        words.emplace_back(is_channels_last ? "nhwc" : "strided");
    }
    return plain_name(join(words, "_"));
}

}  // namespace claimgate::importing
