// A graph's norms exchange r = 1/sqrt(variance + epsilon), where oneDNN's exchange the variance.
#include <cmath>

#include "graph/shape_rules.hpp"
#include "onednn/lowering.hpp"

namespace claimgate::onednn {
namespace {

using Kind = Normalization::Kind;

// A norm as oneDNN sees it: batchnorm on the tensor as it is, the others on a matrix of rows.
struct Shape {
    Kind kind;
    Dims data;
    std::int64_t statistics;  // How many means there are,
    std::int64_t scales;      // and how many scales.
};

Shape batch_shape(Lowering& lowering, Uid x) {
    const View image = lowering.view(x);
    require(image.rank() >= 2, "x has no channel axis");
    decline_rank_above(5, image, "batch normalization");
    return {Kind::Batch, image.dims, image.dims[1], image.dims[1]};
}

Shape row_shape(Kind kind, const Dims& x, std::int64_t normalized_axes) {
    const std::int64_t columns = product(split_at_last_axes(x, normalized_axes).columns);
    const std::int64_t rows = product(x) / columns;
    return {kind, {rows, columns}, rows, columns};
}

Shape rms_shape(const Graph& graph, Uid x, Uid scale) {
    const Dims& dims = graph.tensor(x).dims;
    return row_shape(Kind::Rms, dims, op::rms_norm_axis_count(dims, graph.tensor(scale).dims));
}

void decline_peers(const std::vector<Uid>& peer_stats) {
    if (!peer_stats.empty()) {
        sdk::decline("oneDNN does not share statistics between devices");
    }
}

View computed(Lowering& lowering, std::int64_t count, std::vector<View> inputs,
              decltype(Formula::value) value) {
    View output = lowering.temporary(DataType::Float, {count});
    lowering.add(Formula{output, std::move(inputs), std::move(value)});
    return output;
}

// The call's source and destination. The caller adds the statistics.
Call forward_call(Lowering& lowering, const Shape& shape, const Normalization& norm, Uid x, Uid y) {
    const View source = lowering.view(x);
    const View target = lowering.view(y);
    require(source.dims == target.dims, "x and y differ in dims");
    const DataType type = common_type({source.type, target.type});
    return {norm,
            {{DNNL_ARG_SRC, lowering.read_as(source, type, shape.data)}},
            {{DNNL_ARG_DST, lowering.write_as(target, type, shape.data)}}};
}

struct Statistics {
    View mean, variance;
};

// Makes a forward call give out the statistics that it finds.
Statistics keep_statistics(Lowering& lowering, Call& call, const Shape& shape, op::Port mean) {
    Statistics kept{mean ? lowering.write_floats(*mean, shape.statistics)
                         : lowering.temporary(DataType::Float, {shape.statistics}),
                    lowering.temporary(DataType::Float, {shape.statistics})};
    call.pass = dnnl_forward_training;
    if (shape.kind != Kind::Rms) {
        call.outputs.push_back({DNNL_ARG_MEAN, kept.mean});
    }
    call.outputs.push_back({DNNL_ARG_VARIANCE, kept.variance});
    return kept;
}

struct Forward {
    Uid x, scale;
    op::Port bias;
    Uid epsilon, y;
    op::Port mean, inverse_deviation;
};

// The statistics are there for a batchnorm, and whenever the graph asks for one of them.
std::optional<Statistics> lower_forward(Lowering& lowering, const Shape& shape, const Forward& ports) {
    const float epsilon = lowering.scalar(ports.epsilon);
    Call call = forward_call(lowering, shape,
                             {.kind = shape.kind, .epsilon = epsilon, .shifts = ports.bias.has_value()},
                             ports.x, ports.y);
    call.inputs.push_back({DNNL_ARG_SCALE, lowering.read_floats(ports.scale, shape.scales)});
    if (ports.bias) {
        call.inputs.push_back({DNNL_ARG_SHIFT, lowering.read_floats(*ports.bias, shape.scales)});
    }
    std::optional<Statistics> statistics;
    if (shape.kind == Kind::Batch || ports.mean || ports.inverse_deviation) {
        statistics = keep_statistics(lowering, call, shape, ports.mean);
    }
    lowering.add(std::move(call));
    if (ports.inverse_deviation) {
        lowering.add(
            Formula{lowering.write_floats(*ports.inverse_deviation, shape.statistics),
                    {statistics->variance},
                    [epsilon](const auto& variance) { return 1 / std::sqrt(variance.a + epsilon); }});
    }
    return statistics;
}

struct Backward {
    Uid dy, x, scale;
    op::Port mean, inverse_deviation, epsilon;
    Uid dx, dscale;
    op::Port dbias;
};

void lower_backward(Lowering& lowering, const Shape& shape, const Backward& ports) {
    const View x = lowering.view(ports.x);
    const View dy = lowering.view(ports.dy);
    const View dx = lowering.view(ports.dx);
    require(dy.dims == x.dims && dx.dims == x.dims, "x, dy and dx differ in dims");
    require(shape.kind == Kind::Rms || ports.mean.has_value() == ports.inverse_deviation.has_value(),
            "only one of the two saved statistics is given");
    const DataType type = common_type({x.type, dy.type, dx.type});
    const View source = lowering.read_as(x, type, shape.data);
    const View scale = lowering.read_floats(ports.scale, shape.scales);

    Normalization norm{.kind = shape.kind, .shifts = ports.dbias.has_value()};
    std::vector<Operand> inputs{{DNNL_ARG_SRC, source}, {DNNL_ARG_SCALE, scale}};
    if (ports.inverse_deviation) {
        // The variance that gives r back, with an epsilon of 0.
        inputs.push_back(
            {DNNL_ARG_VARIANCE, computed(lowering, shape.statistics,
                                         {lowering.read_floats(*ports.inverse_deviation, shape.statistics)},
                                         [](const auto& r) { return 1 / (r.a * r.a); })});
        if (ports.mean) {
            inputs.push_back({DNNL_ARG_MEAN, lowering.read_floats(*ports.mean, shape.statistics)});
        }
    } else {
        norm.epsilon = ports.epsilon ? lowering.scalar(*ports.epsilon) : float{op::default_epsilon};
        Call forward{Normalization{.kind = shape.kind, .epsilon = norm.epsilon, .shifts = false},
                     inputs,
                     {{DNNL_ARG_DST, lowering.temporary_like(source)}}};
        const Statistics found = keep_statistics(lowering, forward, shape, std::nullopt);
        lowering.add(std::move(forward));
        inputs.insert(inputs.end(), {{DNNL_ARG_MEAN, found.mean}, {DNNL_ARG_VARIANCE, found.variance}});
    }
    inputs.push_back({DNNL_ARG_DIFF_DST, lowering.read_as(dy, type, shape.data)});

    std::vector<Operand> outputs{{DNNL_ARG_DIFF_SRC, lowering.write_as(dx, type, shape.data)},
                                 {DNNL_ARG_DIFF_SCALE, lowering.write_floats(ports.dscale, shape.scales)}};
    if (lowering.wants_shift_backward(norm)) {
        inputs.push_back({DNNL_ARG_SHIFT, scale});
    }
    if (ports.dbias) {
        outputs.push_back({DNNL_ARG_DIFF_SHIFT, lowering.write_floats(*ports.dbias, shape.scales)});
    }
    lowering.add(Call{norm, std::move(inputs), std::move(outputs), dnnl_backward});
}

// The one post-op that batch normalization takes.
bool is_plain_relu(const op::Pointwise& pointwise) {
    const std::optional<Operation> operation = operation_of(pointwise);
    const auto* eltwise = operation ? std::get_if<Eltwise>(&*operation) : nullptr;
    return eltwise != nullptr && eltwise->algorithm == "eltwise_relu" && eltwise->alpha == 0 &&
           pointwise.mode == PointwiseMode::ReluFwd && !pointwise.in_1 && !pointwise.in_2;
}

}  // namespace

void lower(Lowering& lowering, const op::BatchnormInference& norm) {
    const Shape shape = batch_shape(lowering, norm.x);
    View scale = lowering.read_floats(norm.scale, shape.scales);
    View variance = lowering.read_floats(norm.variance, shape.statistics);
    if (!norm.epsilon) {
        // Folding r into the scale costs one rounding, and unlike a variance keeps r's sign.
        scale = computed(lowering, shape.scales, {scale, variance},
                         [](const auto& both) { return both.a * both.b; });
        variance = computed(lowering, shape.statistics, {}, [](const auto&) { return 1; });
    }
    const op::Pointwise* next = lowering.fusable_reader(norm.y);
    const bool fuses = next != nullptr && is_plain_relu(*next);
    const float epsilon = norm.epsilon ? lowering.scalar(*norm.epsilon) : 0;

    Call call =
        forward_call(lowering, shape, {.kind = Kind::Batch, .epsilon = epsilon, .reads_statistics = true},
                     norm.x, fuses ? next->out : norm.y);
    call.inputs.insert(call.inputs.end(), {{DNNL_ARG_MEAN, lowering.read_floats(norm.mean, shape.statistics)},
                                           {DNNL_ARG_VARIANCE, variance},
                                           {DNNL_ARG_SCALE, scale},
                                           {DNNL_ARG_SHIFT, lowering.read_floats(norm.bias, shape.scales)}});
    if (fuses) {
        call.post_ops.emplace_back(Eltwise{"eltwise_relu"});
        lowering.take_node();
    }
    lowering.add(std::move(call));
}

void lower(Lowering& lowering, const op::BatchnormTraining& norm) {
    decline_peers(norm.peer_stats);
    const Shape shape = batch_shape(lowering, norm.x);
    const Statistics batch = *lower_forward(
        lowering, shape, {norm.x, norm.scale, norm.bias, norm.epsilon, norm.y, norm.mean, norm.inv_variance});
    if (!norm.next_running_mean && !norm.next_running_variance) {
        return;
    }
    if (!norm.prev_running_mean || !norm.prev_running_variance || !norm.next_running_mean ||
        !norm.next_running_variance) {
        sdk::decline("running statistics are defined only when all four of their tensors are given");
    }
    const double momentum = norm.momentum ? lowering.scalar(*norm.momentum) : float{op::default_momentum};
    const auto blend = [&](Uid next, Uid previous, const View& statistic, double correction) {
        lowering.add(Formula{
            lowering.write_floats(next, shape.statistics),
            {lowering.read_floats(previous, shape.statistics), statistic},
            [=](const auto& both) { return (1 - momentum) * both.a + momentum * correction * both.b; }});
    };
    const double samples = static_cast<double>(product(shape.data)) / static_cast<double>(shape.statistics);
    blend(*norm.next_running_mean, *norm.prev_running_mean, batch.mean, 1);
    blend(*norm.next_running_variance, *norm.prev_running_variance, batch.variance,
          samples > 1 ? samples / (samples - 1) : 1);
}

void lower(Lowering& lowering, const op::BatchnormBackward& norm) {
    decline_peers(norm.peer_stats);
    lower_backward(lowering, batch_shape(lowering, norm.x),
                   {norm.dy, norm.x, norm.scale, norm.mean, norm.inv_variance, std::nullopt, norm.dx,
                    norm.dscale, norm.dbias});
}

void lower(Lowering& lowering, const op::Layernorm& norm) {
    lower_forward(lowering,
                  row_shape(Kind::Layer, lowering.graph().tensor(norm.x).dims, norm.normalized_dim_count),
                  {norm.x, norm.scale, norm.bias, norm.epsilon, norm.y, norm.mean, norm.inv_variance});
}

void lower(Lowering& lowering, const op::LayernormBackward& norm) {
    lower_backward(lowering,
                   row_shape(Kind::Layer, lowering.graph().tensor(norm.x).dims, norm.normalized_dim_count),
                   {norm.dy, norm.x, norm.scale, norm.mean, norm.inv_variance, norm.epsilon, norm.dx,
                    norm.dscale, norm.dbias});
}

void lower(Lowering& lowering, const op::RmsNorm& norm) {
    lower_forward(lowering, rms_shape(lowering.graph(), norm.x, norm.scale),
                  {norm.x, norm.scale, norm.bias, norm.epsilon, norm.y, std::nullopt, norm.inv_rms});
}

void lower(Lowering& lowering, const op::RmsNormBackward& norm) {
    lower_backward(lowering, rms_shape(lowering.graph(), norm.x, norm.scale),
                   {norm.dy, norm.x, norm.scale, std::nullopt, norm.inv_rms, std::nullopt, norm.dx,
                    norm.dscale, norm.dbias});
}

}  // namespace claimgate::onednn
