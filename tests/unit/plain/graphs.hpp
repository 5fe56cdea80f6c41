#pragma once

#include "graph/graph.hpp"

// Graphs put together in code.
namespace claimgate::plain {

class GraphBuilder {
public:
    explicit GraphBuilder(DataType type) : type_(type) {}

    // Row-major, and of the builder's type unless another is given.
    Uid tensor(const Dims& dims, DataType type = DataType::Unset);
    Uid scalar(double value);
    // It computes in float, or in double if that is the builder's type.
    void node(op::Any op, std::vector<Uid> reads, std::vector<Uid> writes);
    // Throws an Error if the graph is not valid.
    Graph finish() const;

private:
    DataType type_;
    Graph graph_;
};

// The same along every spatial axis.
struct Window {
    std::int64_t pre = 0;
    std::int64_t post = 0;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
};

// In each of these, uids count from 0 in the order of the op's operands, and then its results.
Graph convolution(DataType type, op::Convolution::Direction direction, const Dims& x, const Dims& w,
                  const Window& window = {});
Graph matmul(DataType type, const Dims& a, const Dims& b);
Graph pointwise(DataType type, PointwiseMode mode, const Dims& dims);
Graph reduction(DataType type, op::Reduction::Mode mode, const Dims& in, const Dims& out);
Graph pooling(DataType type, op::Resample::Mode mode, const Dims& x, const Dims& size,
              const Window& window = {});

enum class Norm { BatchInference, Batch, Layer, Rms };
// Of `rows` sets of `length` numbers that share their statistics. x, scale and statistics come first.
Graph normalization(DataType type, Norm norm, bool backward, std::int64_t rows, std::int64_t length);

// `settings` gives the band, and whether it is backward. The uids are q, k, v, o, stats, do, dq, dk, dv.
Graph attention(DataType type, const Dims& q, const Dims& kv, op::Sdpa settings = {});

// Makes the last result virtual, and feeds it to a pointwise node, with a new input if that takes two.
Graph followed_by(Graph graph, PointwiseMode mode, DataType intermediate = DataType::Float);

}  // namespace claimgate::plain
