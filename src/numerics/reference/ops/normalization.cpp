#include "numerics/reference/ops/normalizer.hpp"
#include "numerics/reference/ops/ops.hpp"

// The batchnorms, layernorm and RMSNorm, in the terms of a Normalizer.
namespace claimgate::numerics {
namespace {

Normalizer batchnorm(const Evaluation& evaluation, Uid x) {
    return {evaluation, x, NormForm::by_channel(evaluation.dims(x))};
}

Normalizer layernorm(const Evaluation& evaluation, Uid x, std::int64_t axes) {
    return {evaluation, x, NormForm::by_last_axes(evaluation.dims(x), axes, true)};
}

Normalizer rms_norm(const Evaluation& evaluation, Uid x, Uid scale) {
    const Dims& dims = evaluation.dims(x);
    return {evaluation, x,
            NormForm::by_last_axes(dims, op::rms_norm_axis_count(dims, evaluation.dims(scale)), false)};
}

void update_running(const Evaluation& evaluation, const op::BatchnormTraining& norm, Range channels,
                    const Statistics& statistics) {
    const Bounded momentum =
        norm.momentum ? evaluation.operands.read_scalar(*norm.momentum) : Bounded{op::default_momentum};
    const auto update = [&](op::Port previous, const std::vector<Bounded>& batch, double correction,
                            op::Port next) {
        if (!next) {
            return;
        }
        std::vector<Bounded> running = evaluation.operands.read_list(*previous, channels);
        for (std::size_t i = 0; i < running.size(); ++i) {
            running[i] = evaluation.arithmetic.rounded(
                (Bounded{1} - momentum) * running[i] + momentum * batch[i] * correction, 6);
        }
        evaluation.write_list(next, channels.first, running);
    };
    const double count = NormForm::by_channel(evaluation.dims(norm.x)).count();
    update(norm.prev_running_mean, statistics.mean, 1, norm.next_running_mean);
    update(norm.prev_running_variance, statistics.variance, count > 1 ? count / (count - 1) : 1,
           norm.next_running_variance);
}

// Whether infinities cancel into a NaN depends on how a kernel groups the terms.
void doubt_gradients(Evaluation& evaluation, Uid x, Uid dy) {
    evaluation.doubt_non_finite_from(x);
    evaluation.doubt_non_finite_from(dy);
}

UniformFill near_zero(double unit = 1) {
    return {-0.1 * unit, 0.1 * unit};
}

UniformFill near_one(double unit = 1) {
    return {0.5 * unit, 1.5 * unit};
}

// A norm gives the same at any scale, but its epsilon shows only beside a small variance. Gives x's scale.
double draw_small(const NodeView& view, Uid x, DefaultFills& fills) {
    constexpr double reach = 1.0 / 16;
    if (view.graph.tensor(x).is_virtual || !is_floating(view.type(x)) || element_size(view.type(x)) == 1) {
        return 1;
    }
    fills.emplace_back(x, UniformFill{-reach, reach});
    return reach;
}

Tensor stand_in_epsilon(const NodeView& view) {
    return {view.spare_uid(), "", DataType::Double, Dims{1}, Dims{1}, false, BakedValue{op::default_epsilon}};
}

Traits norm_traits(DefaultFills fills, op::Port epsilon, const UpstreamTolerance& tolerance,
                   ForwardPass forward = {}, Feature missing = {}) {
    fills.emplace_back(epsilon, ListFill{std::vector{op::default_epsilon}});
    return {std::move(missing), std::move(fills), std::move(forward), OnIntegers(), Cost(), tolerance};
}

// For a norm that measures x, or whose statistics were measured of it.
Stress stress_of_norm(const NodeView& view, Uid x, const NormForm& form, op::Port epsilon = {}) {
    Stress stress{.operands = {x}};
    const auto add = [&](Pass pass, std::string_view what, Draw draw) {
        stress.rounds.push_back({pass, what, {{x, std::move(draw)}}});
    };
    const auto add_offset = [&](double mean) {
        // The spread must be a few steps of x's type.
        const double spread = std::max(1.0, 4 * format_of(view.type(x)).half_spacing(mean));
        add(Pass::LargeMean, "a mean far above the spread", uniform(mean - spread, mean + spread));
    };
    const double largest = fitting_size(view, x, infinity);
    if (form.is_centred) {
        // Up to here, a plain sum of the row keeps the mean to a small part of the spread.
        const double with_tight_bound = std::clamp(0x1p20 / form.count(), 0x1p4, 0x1p11);
        add_offset(std::min(with_tight_bound, largest));
        add_offset(-std::min(0x1p14, largest));
    }
    const double size = std::min(beyond_half, largest);
    add(Pass::LargeValues, "values whose squares are past the largest half", uniform(-size, size));
    add(Pass::LargeValues, "large values of one sign", uniform(-size, -size / 16));
    add(Pass::LargeValues, "rows with no spread", form.is_centred ? uniform(0.75, 0.75) : uniform(0, 0));
    const BakedValue usual{op::default_epsilon};
    const double added = (epsilon ? view.graph.tensor(*epsilon).baked.value_or(usual) : usual).number;
    const double small = std::max(2 * std::sqrt(added), tiny_for(view, x) / 8);
    if (small < 1) {
        add(Pass::SmallValues, "a variance as small as the epsilon", uniform(-small, small));
    }
    return stress;
}

// A normalised row is about 1, so the result has the size of the scale.
Stress carried_by(Uid carrier, Stress stress) {
    stress.pass_through_inputs = {carrier};
    return stress;
}

// As loss scaling makes it.
Stress with_large_gradient(const NodeView& view, Uid dy, Stress stress) {
    const double size = fitting_size(view, dy, beyond_half) / 16;
    stress.rounds.push_back(
        {Pass::LargeValues, "large gradients of one sign", {{dy, uniform(size / 4, size)}}});
    stress.operands = {dy};
    return carried_by(dy, std::move(stress));
}

constexpr UpstreamTolerance layernorm_tolerance{1e-4, 1e-3, 1e-2};
constexpr UpstreamTolerance statistics_tolerance{4e-3, 4e-3, 8e-3};

}  // namespace

void evaluate(const op::BatchnormInference& norm, Evaluation& evaluation) {
    const Normalizer normalizer = batchnorm(evaluation, norm.x);
    normalizer.for_each_tile([&](const Box& tile, Range rows) {
        Statistics statistics = normalizer.saved(norm.mean, norm.variance)(rows);
        if (norm.epsilon) {
            const Bounded epsilon = evaluation.operands.read_scalar(*norm.epsilon);
            for (Bounded& variance : statistics.inverse_deviation) {
                variance = normalizer.inverse_deviation(variance, variance.error, epsilon);
            }
        }
        normalizer.forward(tile, statistics, norm.scale, norm.bias, norm.y);
    });
}

void evaluate(const op::BatchnormTraining& norm, Evaluation& evaluation) {
    const Normalizer normalizer = batchnorm(evaluation, norm.x);
    normalizer.for_each_tile([&](const Box& tile, Range rows) {
        const Statistics statistics = normalizer.measure(tile, evaluation.operands.read_scalar(norm.epsilon));
        normalizer.forward(tile, statistics, norm.scale, norm.bias, norm.y);
        evaluation.write_list(norm.mean, rows.first, statistics.mean);
        evaluation.write_list(norm.inv_variance, rows.first, statistics.inverse_deviation);
        update_running(evaluation, norm, rows, statistics);
    });
}

void evaluate(const op::BatchnormBackward& norm, Evaluation& evaluation) {
    doubt_gradients(evaluation, norm.x, norm.dy);
    const Normalizer normalizer = batchnorm(evaluation, norm.x);
    normalizer.backward(norm.mean ? normalizer.saved(norm.mean, *norm.inv_variance)
                                  : normalizer.measure_all({op::default_epsilon}),
                        {norm.dy, norm.scale, norm.dx, norm.dscale, norm.dbias});
}

void evaluate(const op::Layernorm& norm, Evaluation& evaluation) {
    const Normalizer normalizer = layernorm(evaluation, norm.x, norm.normalized_dim_count);
    normalizer.for_each_tile([&](const Box& tile, Range rows) {
        const Statistics statistics = normalizer.measure(tile, evaluation.operands.read_scalar(norm.epsilon));
        normalizer.forward(tile, statistics, norm.scale, norm.bias, norm.y);
        evaluation.write_list(norm.mean, rows.first, statistics.mean);
        evaluation.write_list(norm.inv_variance, rows.first, statistics.inverse_deviation);
    });
}

void evaluate(const op::LayernormBackward& norm, Evaluation& evaluation) {
    doubt_gradients(evaluation, norm.x, norm.dy);
    const Normalizer normalizer = layernorm(evaluation, norm.x, norm.normalized_dim_count);
    const Bounded epsilon =
        norm.epsilon ? evaluation.operands.read_scalar(*norm.epsilon) : Bounded{op::default_epsilon};
    normalizer.backward(
        norm.mean ? normalizer.saved(norm.mean, *norm.inv_variance) : normalizer.measure_all(epsilon),
        {norm.dy, norm.scale, norm.dx, norm.dscale, norm.dbias});
}

void evaluate(const op::RmsNorm& norm, Evaluation& evaluation) {
    const Normalizer normalizer = rms_norm(evaluation, norm.x, norm.scale);
    normalizer.for_each_tile([&](const Box& tile, Range rows) {
        const Statistics statistics = normalizer.measure(tile, evaluation.operands.read_scalar(norm.epsilon));
        normalizer.forward(tile, statistics, norm.scale, norm.bias, norm.y);
        evaluation.write_list(norm.inv_rms, rows.first, statistics.inverse_deviation);
    });
}

void evaluate(const op::RmsNormBackward& norm, Evaluation& evaluation) {
    doubt_gradients(evaluation, norm.x, norm.dy);
    const Normalizer normalizer = rms_norm(evaluation, norm.x, norm.scale);
    normalizer.backward(normalizer.saved(std::nullopt, norm.inv_rms),
                        {norm.dy, norm.scale, norm.dx, norm.dscale, norm.dbias});
}

Traits traits_of(const op::BatchnormInference& norm, const NodeView& /*view*/) {
    return norm_traits(
        {{norm.mean, near_zero()}, {norm.variance, near_one()}}, norm.epsilon,
        norm.epsilon ? UpstreamTolerance{2e-4, 8e-4, 7e-3} : UpstreamTolerance{2e-4, 5e-4, 8e-3});
}

Traits traits_of(const op::BatchnormTraining& norm, const NodeView& view) {
    DefaultFills fills;
    const double reach = draw_small(view, norm.x, fills);
    fills.emplace_back(norm.prev_running_mean, near_zero(reach));
    fills.emplace_back(norm.prev_running_variance, near_one(reach * reach));
    fills.emplace_back(norm.momentum, UniformFill{0, 1});
    const bool lacks_previous = (norm.next_running_mean && !norm.prev_running_mean) ||
                                (norm.next_running_variance && !norm.prev_running_variance);
    return norm_traits(
        fills, norm.epsilon, statistics_tolerance, {},
        norm.peer_stats.empty()
            ? feature_if(lacks_previous, "batchnorm with next running statistics but no previous ones")
            : "batchnorm with peer_stats");
}

Traits traits_of(const op::BatchnormBackward& norm, const NodeView& view) {
    const Tensor epsilon = stand_in_epsilon(view);
    op::BatchnormTraining forward{norm.x, norm.scale, norm.scale, epsilon.uid};
    forward.y = norm.dx;
    forward.mean = norm.mean;
    forward.inv_variance = norm.inv_variance;
    return norm_traits({}, {}, {2e-3, 4e-4, 3e-3},
                       {forward, std::vector{norm.mean, norm.inv_variance}, epsilon},
                       feature_if(!norm.peer_stats.empty(), "batchnorm with peer_stats"));
}

Traits traits_of(const op::Layernorm& norm, const NodeView& view) {
    DefaultFills fills;
    draw_small(view, norm.x, fills);
    return norm_traits(fills, norm.epsilon, layernorm_tolerance);
}

Traits traits_of(const op::LayernormBackward& norm, const NodeView& view) {
    const Tensor epsilon = stand_in_epsilon(view);
    const op::Layernorm forward{norm.x,  norm.scale, norm.scale,        norm.epsilon.value_or(epsilon.uid),
                                norm.dx, norm.mean,  norm.inv_variance, norm.normalized_dim_count};
    return norm_traits({}, norm.epsilon, layernorm_tolerance,
                       {forward, std::vector{norm.mean, norm.inv_variance}, epsilon});
}

Traits traits_of(const op::RmsNorm& norm, const NodeView& view) {
    DefaultFills fills;
    draw_small(view, norm.x, fills);
    return norm_traits(fills, norm.epsilon, statistics_tolerance);
}

Traits traits_of(const op::RmsNormBackward& norm, const NodeView& view) {
    const Tensor epsilon = stand_in_epsilon(view);
    const op::RmsNorm forward{norm.x, norm.scale, epsilon.uid, std::nullopt, norm.dx, norm.inv_rms};
    return norm_traits({}, {}, statistics_tolerance, {forward, std::vector<op::Port>{norm.inv_rms}, epsilon});
}

Stress stress_of(const op::BatchnormInference& norm, const NodeView& view) {
    const double size = fitting_size(view, norm.x, fitting_size_of_results(view, 4 * beyond_half) / 4);
    const double mean = fitting_size(view, norm.mean, fitting_size(view, norm.x, 100));
    Stress stress{{Round{Pass::LargeValues, "large values", {{norm.x, uniform(-size, size)}}},
                   Round{Pass::LargeMean,
                         "a mean far above the spread",
                         {{norm.x, uniform(mean - 1, mean + 1)}, {norm.mean, uniform(mean, mean)}}}},
                  {norm.x},
                  {norm.x},
                  0.5};
    if (norm.epsilon) {
        stress.rounds.push_back({Pass::LargeValues, "a variance of zero", {{norm.variance, uniform(0, 0)}}});
    }
    return stress;
}

Stress stress_of(const op::BatchnormTraining& norm, const NodeView& view) {
    return carried_by(norm.scale,
                      stress_of_norm(view, norm.x, NormForm::by_channel(view.dims(norm.x)), norm.epsilon));
}

Stress stress_of(const op::BatchnormBackward& norm, const NodeView& view) {
    return with_large_gradient(view, norm.dy,
                               stress_of_norm(view, norm.x, NormForm::by_channel(view.dims(norm.x))));
}

Stress stress_of(const op::Layernorm& norm, const NodeView& view) {
    return carried_by(
        norm.scale, stress_of_norm(view, norm.x,
                                   NormForm::by_last_axes(view.dims(norm.x), norm.normalized_dim_count, true),
                                   norm.epsilon));
}

Stress stress_of(const op::LayernormBackward& norm, const NodeView& view) {
    return with_large_gradient(
        view, norm.dy,
        stress_of_norm(view, norm.x,
                       NormForm::by_last_axes(view.dims(norm.x), norm.normalized_dim_count, true)));
}

Stress stress_of(const op::RmsNorm& norm, const NodeView& view) {
    return carried_by(
        norm.scale,
        stress_of_norm(view, norm.x, NormForm::by_last_axes(view.dims(norm.x), 1, false), norm.epsilon));
}

Stress stress_of(const op::RmsNormBackward& norm, const NodeView& view) {
    return with_large_gradient(
        view, norm.dy, stress_of_norm(view, norm.x, NormForm::by_last_axes(view.dims(norm.x), 1, false)));
}

}  // namespace claimgate::numerics
