#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include "graph/graph.hpp"
#include "numerics/reference/arithmetic.hpp"
#include "numerics/reference/gemm/kernels.hpp"
#include "tensor/generate.hpp"

namespace claimgate::numerics {

// Where nodes get their operands, a box at a time. Inputs stay as they are stored, and are widened on each
// read. Reading and keep() are safe from any thread.
class Operands {
public:
    // The inputs in `stored_as` are stored in a wider type than their tensor's. An engine is given those in
    // float as they are, and so may round them.
    Operands(const Graph& graph, const TensorViews& inputs, std::map<Uid, DataType> stored_as = {})
        : graph_(graph), inputs_(inputs), stored_as_(std::move(stored_as)) {}
    // Has all that `outer` has, and holds what is added apart from it.
    explicit Operands(const Operands* outer)
        : graph_(outer->graph_), inputs_(outer->inputs_), stored_as_(outer->stored_as_), outer_(outer) {}

    const Graph& graph() const { return graph_; }
    const Tensor& tensor(Uid uid) const { return graph_.tensor(uid); }

    // What lies outside the tensor is zero. The strides have no gaps; without any, the tensor's order is
    // kept.
    Array read(Uid uid, const Box& box, const Dims& strides) const;
    Array read(Uid uid, const Box& box) const;
    Array read(Uid uid) const { return read(uid, Box::whole(tensor(uid).dims)); }
    // Elements in row-major order.
    std::vector<Bounded> read_list(Uid uid, Range elements) const;
    Bounded read_scalar(Uid uid) const { return read_list(uid, {0, 1}).front(); }
    // Visits the whole tensor in parts, until `visit` gives false.
    void read_each(Uid uid, const std::function<bool(const Array&)>& visit) const;
    std::optional<double> find_value(Uid uid, const std::function<bool(double)>& is_wanted) const;

    Norms norms(Uid uid) const;

    // Of a sample. Whether all elements are integers is found out only if `needs_integral`.
    Distribution distribution(Uid uid, bool needs_integral) const;
    bool is_computed(Uid uid) const { return find_result(uid) != nullptr; }
    bool has_unbounded(Uid uid) const { return is_computed(uid) && find_result(uid)->array.has_unbounded; }

    // An input that is never stored, but drawn on each read.
    void add_generated(Uid uid, Generator generator) { generated_[uid] = std::move(generator); }
    // A node's result, of which only this box will be read.
    void hold(Uid uid, const Box& box, Array array) { results_[uid] = {box.first, std::move(array)}; }
    // Fills in part of a result that is held whole.
    void keep(Uid uid, const Box& box, const Array& array);
    Array take(Uid uid) { return std::move(results_.extract(uid).mapped().array); }

private:
    struct Result {
        Dims first;
        Array array;
    };
    struct Source;

    const Result* find_result(Uid uid) const;
    Source source_of(Uid uid) const;

    const Graph& graph_;
    const TensorViews& inputs_;
    std::map<Uid, DataType> stored_as_;
    const Operands* outer_ = nullptr;
    std::map<Uid, Generator> generated_;
    std::map<Uid, Result> results_;
    std::mutex mutex_;
};

}  // namespace claimgate::numerics
