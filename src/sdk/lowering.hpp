#pragma once

#include <map>

#include "sdk/plugin.hpp"

// For a plugin that restates a graph in its library's terms. Graphs may arrive unvalidated, and whether their
// shapes agree is for the library to say, so a plugin checks only what it relies on itself.
namespace claimgate::sdk {

// Refuses the graph as invalid unless `holds`.
void require(bool holds, const char* complaint);

// Scalars such as an epsilon, which a library wants when it compiles, but which come only with the buffers.
using LateScalars = std::map<Uid, float>;

// Walks a graph's nodes. A plugin derives from it, and has a `lower(Derived&, const Op&)` for every op.
class Lowering {
public:
    // Refuses tensors that are malformed or ragged. `library` is for that message.
    Lowering(const Graph& graph, const LateScalars& known, std::string_view library);

    const Graph& graph() const { return graph_; }
    const Tensor& tensor(Uid uid) const { return graph_.tensor(uid); }
    const Dims& dims(Uid uid) const { return tensor(uid).dims; }
    const Node& node() const { return graph_.nodes[taken_ - 1]; }

    // Null after the last.
    const Node* next_node() const { return taken_ < graph_.nodes.size() ? &graph_.nodes[taken_] : nullptr; }
    // Moves on to the next node. False after the last.
    bool take_node() { return taken_++ < graph_.nodes.size(); }

    // A late scalar that is not yet known gets a stand-in, which serves for everything but running.
    float scalar(Uid uid);
    float scale_of(const op::Sdpa& sdpa);
    const std::vector<Uid>& late_scalars() const { return late_scalars_; }

private:
    const Graph& graph_;
    const LateScalars& known_;
    std::size_t taken_ = 0;
    std::vector<Uid> late_scalars_;
};

// Lowers the current node.
template <class Derived>
void dispatch(Derived& lowering) {
    std::visit([&](const auto& op) { lower(lowering, op); }, lowering.node().op);
}

// The program of a Lowering with a run(). A size that overflows makes the graph invalid.
template <class Derived>
auto lowered(const Graph& graph, const LateScalars& known, const auto&... more) {
    try {
        return Derived(graph, known, more...).run();
    } catch (const Error& overflow) {
        throw Refusal(CLAIMGATE_INVALID_GRAPH, overflow.cause());
    }
}

// A plan for a graph with late scalars, which has to be compiled again each time that it runs.
using CompileAndRun = std::function<void(const Graph&, const LateScalars&, const Buffers&)>;
std::unique_ptr<Plan> late_plan(Graph graph, std::vector<Uid> late_scalars, CompileAndRun compile_and_run);

// What to add to attention's matrix of scores, so that only the band counts.
class BandMask {
public:
    BandMask(const op::Band& band, std::int64_t queries, std::int64_t keys);

    // Whether some query sees no key.
    bool has_empty_rows() const { return has_empty_rows_; }
    // Zero or minus infinity, by the score's row-major index.
    float operator()(std::int64_t index) const;

private:
    std::int64_t keys_, left_, right_, diagonal_shift_;
    bool has_empty_rows_;
};

}  // namespace claimgate::sdk
