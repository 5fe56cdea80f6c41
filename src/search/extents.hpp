#pragma once

#include <functional>
#include <map>

#include "graph/shape_rules.hpp"

namespace claimgate::search {

// One number that sizes a graph, such as a matmul's K or a window's stride.
struct Extent {
    std::string name;
    std::int64_t value = 1;
    std::int64_t least = 1;
    // A native form spells its own settings. They still hold if the value moves by a multiple of this, unless
    // it is 0.
    std::int64_t native_step = 1;
};

// The numbers from which all of a graph's dims follow.
class Extents {
public:
    explicit Extents(const Graph& graph);

    const std::vector<Extent>& all() const { return extents_; }
    const Extent* find(std::string_view name) const;

    // Each tensor keeps its layout. The graph may not be valid; nothing if it cannot even be written down.
    std::optional<Graph> with(const Extent& extent, std::int64_t value) const;

private:
    class Rules;

    // A graph whose dims are being changed.
    struct Draft {
        const Extents& extents;
        Graph graph;
        Dims factors;

        std::int64_t operator[](TensorAxis site) const { return graph.tensor(site.first).dims[site.second]; }
        // Also sets every axis that is tied to it.
        void set(TensorAxis site, std::int64_t value);
    };

    TensorAxis root_of(TensorAxis site) const;

    Graph graph_;
    std::map<TensorAxis, TensorAxis> tied_to_;
    Dims factors_;  // Numbers that only their products show, such as a convolution's groups.
    std::vector<Extent> extents_;
    std::vector<std::function<void(Draft&, std::int64_t)>> setters_;  // One for each extent.
    std::vector<std::function<void(Draft&)>> derivations_;            // In the order of the nodes.
};

// Gives `resized` the native form of `original`, on its new dims. False if the form shows them in no plain
// way.
bool carry_native_form(const Graph& original, Graph& resized);

}  // namespace claimgate::search
