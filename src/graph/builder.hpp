#pragma once

#include <set>

#include "graph/graph.hpp"
#include "graph/window.hpp"

namespace claimgate {

// Well-formed work that no graph says exactly.
class Inexpressible : public Error {
public:
    explicit Inexpressible(const std::string& reason) : Error(reason) {}
};

// Throws Inexpressible unless `possible`.
void require_expressible(bool possible, const std::string& reason_if_not);

struct Shape {
    DataType type = DataType::Float;
    Dims dims;
    Dims strides;  // Empty for row-major.
};

// Puts a graph together, with uids that count from 0:
//
//     GraphBuilder builder;
//     const Uid x = builder.input("x", {DataType::Half, {8, 64}});
//     const Uid scale = builder.input("scale", {DataType::Float, {1, 64}});
//     const Uid y = builder.pointwise(PointwiseMode::Mul, {x, scale});
//     builder.output(y, "y", DataType::Half);
//     const Graph graph = builder.finish();
class GraphBuilder {
public:
    Uid input(const std::string& name, const Shape& shape);
    // A float that is written in the graph.
    Uid scalar(const std::string& name, double value);
    // An input or an output whose dims add() will infer.
    Uid inferred(const std::string& name, DataType type = DataType::Float);
    // A virtual tensor in the compute type. If it has no dims, add() infers them, and lays it out like the
    // first operand that has the same.
    Uid result(const Shape& shape = {});

    template <class Op>
    Op add(Op op) {
        add_node(op);
        return op;
    }

    // Gives a result a buffer. Throws an Error if it has other dims than `shape`.
    void output(Uid uid, const std::string& name, const Shape& shape);
    void output(Uid uid, const std::string& name, DataType type) {
        output(uid, name, {type, (*this)[uid].dims});
    }
    bool is_written(Uid uid) const { return graph_.is_output(graph_.tensor(uid)); }
    Tensor& operator[](Uid uid) { return graph_.tensors.at(uid); }

    // Each adds a node and gives its result, for which `made` holds the dims where none can be inferred.
    // The operands of a convolution are x and w; dy and w; or x and dy.
    Uid convolution(op::Convolution::Direction direction, Uid first, Uid second, const Window& window,
                    const Shape& made = {});
    Uid matmul(Uid a, Uid b, const Shape& made = {}) { return add(op::Matmul{a, b, result(made)}).c; }
    Uid pointwise(PointwiseMode mode, const std::vector<Uid>& operands,
                  const op::PointwiseSettings& settings = {});
    Uid gather(Uid x, Uid indices, std::int64_t axis);
    Uid reduction(op::Reduction::Mode mode, Uid in, const Dims& made);
    Uid pooling(op::Resample::Mode mode, Uid x, const Window& window, const Shape& made = {});
    Uid pooling_backward(op::Resample::Mode mode, Uid dy, const Window& window, const Shape& made);

    // Sets the compute type. By default it is the narrowest usual type that holds every input.
    void compute_in(DataType type) { graph_.compute_type = type; }

    void last_node_computes_in(DataType type) { graph_.nodes.back().compute_type = type; }

    // The last node and its result then have int32.
    Uid in_integers(Uid result);

    // The most terms in a sum of a forward convolution or a matmul so far, or 1.
    double longest_sum() const;

    // A node that only stands in for the native form.
    void add_opaque(const std::string& type, const std::vector<Uid>& reads, const std::vector<Uid>& writes);
    // The JSON of the graph's key "native".
    void set_native(std::string json) { graph_.other_keys.push_back({"native", std::move(json)}); }

    // Throws an Error if the graph is not valid.
    Graph finish() const;

protected:
    const std::vector<Tensor>& tensors() const { return graph_.tensors; }

private:
    Uid add_tensor(const std::string& name, const Shape& shape, bool is_virtual);
    void add_node(op::Any op);
    Dims strides_for(const Tensor& inferred, const Node& node) const;
    std::string unique_name(const std::string& name, Uid uid);
    DataType compute_type() const;

    Graph graph_;
    std::set<std::string> names_;
};

}  // namespace claimgate
