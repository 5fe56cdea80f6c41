#include "catalog/model_changes.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace claimgate {
namespace {

using Words = std::set<std::string>;

// One node, at all the sizes of its model.
struct NodeShapes {
    std::string op;
    Words weights, inputs, keys;

    std::string describe() const {
        return sformat("{} {}", op, weights.empty() ? *inputs.begin() : *weights.begin());
    }
};
using NodesByName = std::map<std::pair<std::string, std::string>, NodeShapes>;

NodesByName nodes_of(const ModelIndex& index) {
    NodesByName nodes;
    for (const auto& [key, use] : index.cases) {
        for (const std::string& name :
             use.kind == ModelCase::Kind::Node ? use.nodes : std::vector<std::string>()) {
            NodeShapes& node = nodes[{name, use.op}];
            node.op = use.op;
            node.inputs.insert(use.inputs);
            node.keys.insert(key);
            if (!use.weights.empty()) {
                node.weights.insert(use.weights);
            }
        }
    }
    return nodes;
}

Words only_in(const Words& these, const Words& others) {
    Words found;
    std::ranges::set_difference(these, others, std::inserter(found, found.end()));
    return found;
}

std::string first_few(const Words& words) {
    constexpr std::size_t most = 3;
    return join(std::views::take(words, most), "; ") +
           (words.size() > most ? sformat(" and {} more", words.size() - most) : "");
}

class ModelComparison {
public:
    ModelComparison(const ModelIndex& before, const ModelIndex& now) {
        const Words old_sizes(before.sizes.begin(), before.sizes.end());
        const Words sizes(now.sizes.begin(), now.sizes.end());
        has_other_sizes_ = old_sizes != sizes;
        if (const Words gone = only_in(old_sizes, sizes); !gone.empty()) {
            lines_.push_back("no longer checked at " + first_few(gone));
        }
        if (const Words added = only_in(sizes, old_sizes); !added.empty()) {
            lines_.push_back("now checked at " + first_few(added));
        }
        for (const auto& [op, count] : now.left_out) {
            if (!before.left_out.contains(op) || before.left_out.at(op) < count) {
                lines_.push_back(sformat("{} has no case, in {}", op, counted(count, "node")));
            }
        }
        compare_nodes(nodes_of(before), nodes_of(now));
    }

    std::vector<std::string> lines() && {
        constexpr std::size_t most_told = 10;
        // Other weights are the cause, and other inputs only follow from them.
        const bool tells_inputs = of_nodes_.empty();
        std::vector<std::pair<std::string, std::uint64_t>> told(of_nodes_.begin(), of_nodes_.end());
        if (tells_inputs) {
            told.assign(of_inputs_.begin(), of_inputs_.end());
        }
        std::ranges::sort(told, [](const auto& a, const auto& b) {
            return std::tie(b.second, a.first) < std::tie(a.second, b.first);
        });
        for (const auto& [what, count] : std::views::take(told, most_told)) {
            lines_.push_back(sformat("{}, in {}", what, counted(count, "node")));
        }
        if (told.size() > most_told) {
            lines_.push_back(sformat("and {} to nodes", counted(told.size() - most_told, "more change")));
        }
        if (!tells_inputs && nodes_with_other_inputs_ > 0) {
            lines_.push_back(sformat("the inputs of {} changed shape too",
                                     counted(nodes_with_other_inputs_, "other node")));
        }
        return std::move(lines_);
    }

private:
    void compare_nodes(NodesByName before, const NodesByName& now) {
        std::vector<const NodeShapes*> added;
        for (const auto& [name, node] : now) {
            if (const auto was = before.extract(name)) {
                compare(was.mapped(), node);
            } else {
                added.push_back(&node);
            }
        }
        // An exporter that numbers its nodes renames most of them whenever one is added.
        std::map<std::string, std::int64_t> surplus;
        for (const NodeShapes* node : added) {
            ++surplus[has_other_sizes_ && node->weights.empty() ? node->op : node->describe()];
        }
        for (const NodeShapes& node : std::views::values(before)) {
            --surplus[has_other_sizes_ && node.weights.empty() ? node.op : node.describe()];
        }
        for (const auto& [what, count] : surplus) {
            if (count != 0) {
                of_nodes_[what + (count > 0 ? " is new" : " is gone")] = std::abs(count);
            }
        }
    }

    void compare(const NodeShapes& was, const NodeShapes& is) {
        const auto became = [&](const Words& old, const Words& now) {
            const Words gone = only_in(old, now);
            const Words added = only_in(now, old);
            if (gone.empty() || added.empty()) {
                return sformat("{} {} {}", is.op, gone.empty() ? "gained" : "lost",
                               first_few(gone.empty() ? added : gone));
            }
            return sformat("{} {} became {}", is.op, first_few(gone), first_few(added));
        };
        if (was.weights != is.weights) {
            ++of_nodes_[became(was.weights, is.weights)];
        } else if (!has_other_sizes_ && was.inputs != is.inputs) {
            ++of_inputs_[became(was.inputs, is.inputs)];
            ++nodes_with_other_inputs_;
        } else if (!has_other_sizes_ && was.keys != is.keys) {
            ++of_nodes_[is.describe() + " has other settings"];
        }
    }

    bool has_other_sizes_;
    std::vector<std::string> lines_;
    std::map<std::string, std::uint64_t> of_nodes_, of_inputs_;
    std::uint64_t nodes_with_other_inputs_ = 0;
};

}  // namespace

std::vector<std::string> describe_changes(const Models& before, const Models& now) {
    std::vector<std::string> lines;
    for (const auto& [name, index] : before) {
        if (!now.contains(name)) {
            lines.push_back(sformat("{}: gone, with its {}", name, counted(index.cases.size(), "case")));
        }
    }
    for (const auto& [name, index] : now) {
        if (!before.contains(name)) {
            lines.push_back(sformat("{}: new, with {}", name, counted(index.cases.size(), "case")));
            continue;
        }
        const ModelIndex& old = before.at(name);
        std::vector<std::string> own = ModelComparison(old, index).lines();
        if (own.empty() && !std::ranges::equal(std::views::keys(old.cases), std::views::keys(index.cases))) {
            own.emplace_back(
                "its nodes are as they were, but its file has moved, or they are joined in another way");
        }
        for (const std::string& line : own) {
            lines.push_back(sformat("{}: {}", name, line));
        }
    }
    return lines;
}

}  // namespace claimgate
