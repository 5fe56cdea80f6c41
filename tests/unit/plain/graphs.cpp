#include "plain/graphs.hpp"

#include "graph/validate.hpp"

namespace claimgate::plain {
namespace {

Dims slide(Dims image, const Dims& size, const Window& window) {
    for (std::size_t i = 0; i < size.size(); ++i) {
        const std::int64_t reach = window.dilation * (size[i] - 1) + 1;
        image[i + 2] = (image[i + 2] + window.pre + window.post - reach) / window.stride + 1;
    }
    return image;
}

}  // namespace

Uid GraphBuilder::tensor(const Dims& dims, DataType type) {
    const Uid uid = std::ssize(graph_.tensors);
    graph_.tensors.push_back({.uid = uid,
                              .type = type == DataType::Unset ? type_ : type,
                              .dims = dims,
                              .strides = packed_strides(dims)});
    return uid;
}

Uid GraphBuilder::scalar(double value) {
    const Uid uid = tensor({1}, DataType::Float);
    graph_.tensors.back().baked = BakedValue{static_cast<float>(value)};
    return uid;
}

void GraphBuilder::node(op::Any op, std::vector<Uid> reads, std::vector<Uid> writes) {
    graph_.nodes.push_back({.compute_type = type_ == DataType::Double ? type_ : DataType::Float,
                            .reads = std::move(reads),
                            .writes = std::move(writes),
                            .op = std::move(op)});
}

Graph GraphBuilder::finish() const {
    validate(graph_);
    return graph_;
}

Graph convolution(DataType type, op::Convolution::Direction direction, const Dims& x, const Dims& w,
                  const Window& window) {
    using enum op::Convolution::Direction;
    Dims y = slide(x, {w.begin() + 2, w.end()}, window);
    y[1] = w[0];
    GraphBuilder builder(type);
    const auto each_axis = [&](std::int64_t setting) { return Dims(x.size() - 2, setting); };
    const op::Convolution conv{direction,
                               builder.tensor(x),
                               builder.tensor(w),
                               builder.tensor(y),
                               each_axis(window.pre),
                               each_axis(window.post),
                               each_axis(window.stride),
                               each_axis(window.dilation)};
    const Uid result = direction == Forward ? conv.y : direction == Data ? conv.x : conv.w;
    std::vector<Uid> reads{conv.x, conv.w, conv.y};
    std::erase(reads, result);
    builder.node(conv, reads, {result});
    return builder.finish();
}

Graph matmul(DataType type, const Dims& a, const Dims& b) {
    Dims c = a;
    c.back() = b.back();
    for (std::size_t axis = 0; axis + 2 < a.size(); ++axis) {
        c[axis] = std::max(a[axis], b[axis]);
    }
    GraphBuilder builder(type);
    builder.node(op::Matmul{builder.tensor(a), builder.tensor(b), builder.tensor(c)}, {0, 1}, {2});
    return builder.finish();
}

Graph pointwise(DataType type, PointwiseMode mode, const Dims& dims) {
    GraphBuilder builder(type);
    std::vector<Uid> reads(input_count(mode));
    for (Uid& uid : reads) {
        uid = builder.tensor(dims);
    }
    const auto port = [&](Uid uid) { return uid < std::ssize(reads) ? op::Port(uid) : std::nullopt; };
    const Uid out = builder.tensor(dims);
    builder.node(
        op::Pointwise{.mode = mode, .in_0 = 0, .in_1 = port(1), .in_2 = port(2), .out = out, .axis = 0},
        reads, {out});
    return builder.finish();
}

Graph reduction(DataType type, op::Reduction::Mode mode, const Dims& in, const Dims& out) {
    GraphBuilder builder(type);
    builder.node(op::Reduction{mode, builder.tensor(in), builder.tensor(out)}, {0}, {1});
    return builder.finish();
}

Graph pooling(DataType type, op::Resample::Mode mode, const Dims& x, const Dims& size, const Window& window) {
    GraphBuilder builder(type);
    builder.node(op::Resample{.backward = false,
                              .x = builder.tensor(x),
                              .y = builder.tensor(slide(x, size, window)),
                              .pre_padding = Dims(size.size(), window.pre),
                              .post_padding = Dims(size.size(), window.post),
                              .stride = Dims(size.size(), window.stride),
                              .window = size,
                              .mode = mode,
                              .padding = op::Resample::Padding::NegativeInfinity},
                 {0}, {1});
    return builder.finish();
}

Graph normalization(DataType type, Norm norm, bool backward, std::int64_t rows, std::int64_t length) {
    const bool is_batch = norm == Norm::Batch || norm == Norm::BatchInference;
    const Dims dims{1, rows, length};
    const Dims per_row{1, rows, 1};
    const Dims parameter = is_batch ? per_row : Dims{1, 1, length};
    const DataType wide = type == DataType::Double ? type : DataType::Float;
    GraphBuilder builder(type);
    const Uid x = builder.tensor(dims);
    const Uid scale = builder.tensor(parameter, wide);
    const Uid inverse = builder.tensor(per_row, wide);
    const op::Port mean = norm == Norm::Rms ? std::nullopt : op::Port(builder.tensor(per_row, wide));
    const Uid bias = builder.tensor(parameter, wide);
    const Uid y = builder.tensor(dims);
    std::vector<Uid> reads{x, scale};
    std::vector<Uid> writes;
    std::vector<Uid>& statistics = backward || norm == Norm::BatchInference ? reads : writes;
    statistics.push_back(inverse);
    if (mean) {
        statistics.push_back(*mean);
    }
    op::Any op;
    if (backward) {
        const Uid dscale = builder.tensor(parameter, wide);
        const Uid dx = builder.tensor(dims);
        reads.push_back(y);
        writes = {bias, dscale, dx};
        op = is_batch ? op::Any(op::BatchnormBackward{y, x, scale, mean, inverse, {}, dx, dscale, bias})
             : norm == Norm::Layer
                 ? op::Any(op::LayernormBackward{y, x, scale, mean, inverse, {}, dx, dscale, bias, 1})
                 : op::Any(op::RmsNormBackward{y, x, scale, inverse, dx, dscale, bias});
    } else {
        const Uid epsilon = builder.scalar(1e-5);
        reads.insert(reads.end(), {bias, epsilon});
        writes.push_back(y);
        const std::array<op::Any, 4> ops{
            op::BatchnormInference{x, mean.value_or(0), inverse, scale, bias, epsilon, y},
            op::BatchnormTraining{.x = x,
                                  .scale = scale,
                                  .bias = bias,
                                  .epsilon = epsilon,
                                  .y = y,
                                  .mean = mean,
                                  .inv_variance = inverse},
            op::Layernorm{x, scale, bias, epsilon, y, mean, inverse, 1},
            op::RmsNorm{x, scale, epsilon, bias, y, inverse}};
        op = ops[static_cast<std::size_t>(norm)];
    }
    builder.node(op, reads, writes);
    return builder.finish();
}

Graph attention(DataType type, const Dims& q, const Dims& kv, op::Sdpa settings) {
    GraphBuilder builder(type);
    settings.q = builder.tensor(q);
    settings.k = builder.tensor(kv);
    settings.v = builder.tensor(kv);
    settings.o = builder.tensor(q);
    settings.stats = builder.tensor({q[0], q[1], q[2], 1}, type == DataType::Double ? type : DataType::Float);
    if (settings.backward) {
        settings.backward = {builder.tensor(q), builder.tensor(q), builder.tensor(kv), builder.tensor(kv)};
        builder.node(settings, {0, 1, 2, 3, 4, 5}, {6, 7, 8});
    } else {
        builder.node(settings, {0, 1, 2}, {4, 3});
    }
    return builder.finish();
}

Graph followed_by(Graph graph, PointwiseMode mode, DataType intermediate) {
    const Tensor result = graph.tensor(graph.nodes.back().writes.back());
    graph.tensors[result.uid].is_virtual = true;
    graph.tensors[result.uid].type = intermediate;
    const auto another = [&] {
        graph.tensors.push_back(result);
        return graph.tensors.back().uid = std::ssize(graph.tensors) - 1;
    };
    op::Pointwise op{.mode = mode, .in_0 = result.uid};
    std::vector<Uid> reads{result.uid};
    if (input_count(mode) == 2) {
        op.in_1 = reads.emplace_back(another());
    }
    op.out = another();
    graph.nodes.push_back(
        {.compute_type = graph.nodes.back().compute_type, .reads = reads, .writes = {op.out}, .op = op});
    validate(graph);
    return graph;
}

}  // namespace claimgate::plain
