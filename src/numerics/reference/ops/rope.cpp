#include <numbers>

#include "numerics/reference/ops/ops.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

struct Rotation {
    Bounded cosine;
    Bounded sine;
};

Rotation rotation_by(const Bounded& angle, const Arithmetic& arithmetic) {
    // Reducing a large angle to one turn costs accuracy, as it does in the pointwise sine.
    const double error = angle.error + arithmetic.function_error() * (1 + std::abs(angle.value) / 8);
    return {{std::cos(angle.value), error}, {std::sin(angle.value), error}};
}

// `box` has whole rows.
void rotate(const op::Rope& rope, const Evaluation& evaluation, const Box& box) {
    const std::size_t last = box.dims.size() - 1;
    const std::int64_t features = box.dims[last];
    const std::int64_t length = rope.length(features);
    const double scale = rope.output_scale.value_or(1);
    const Array x = evaluation.operands.read(rope.x, box, packed_strides(box.dims));
    const Box of_angles = box.with(last, {0, length}).projected(evaluation.dims(rope.freqs));
    const Array angles = evaluation.operands.read(rope.freqs, of_angles, packed_strides(of_angles.dims));
    const Offsets first_angles = element_offsets(
        box.with(last, {0, 1}).dims, broadcast_strides(angles.dims, angles.strides, box.dims.size()));

    Array y = Array::allocate(x.dims, x.strides);
    for (std::int64_t at = 0; at < x.size(); ++at) {
        const std::int64_t i = at % features - rope.start(features);
        if (i < 0 || i >= length) {
            set_element(y, at, evaluation.arithmetic.rounded_once(element(x, at) * scale));
            continue;
        }
        const auto [cosine, sine] =
            rotation_by(element(angles, first_angles[at / features] + i), evaluation.arithmetic);
        const Bounded twin =
            i < length / 2 ? element(x, at + length / 2) * -1.0 : element(x, at - length / 2);
        Bounded rotated = (element(x, at) * cosine + twin * sine) * scale;
        // The tables of sines and cosines may be stored, and so may each product.
        rotated.error += 2 * evaluation.arithmetic.step_roundoff() * rotated.magnitude;
        set_element(y, at, evaluation.arithmetic.rounded(rotated, 4));
    }
    evaluation.write(rope.y, box, std::move(y));
}

}  // namespace

void evaluate(const op::Rope& rope, Evaluation& evaluation) {
    evaluation.doubt_non_finite_from(rope.x);
    evaluation.doubt_non_finite_from(rope.freqs);
    const Dims& dims = evaluation.dims(rope.y);
    Dims whole_rows(dims.size(), 1);
    whole_rows.back() = dims.back();
    evaluation.for_each_tile(Grid::fitting(dims, packed_strides(dims), elements_per_tile, whole_rows),
                             [&](const Box& box) { rotate(rope, evaluation, box); });
}

Traits traits_of(const op::Rope& rope, const NodeView& /*view*/) {
    return {Feature(),     DefaultFills{{rope.freqs, UniformFill{-std::numbers::pi, std::numbers::pi}}},
            ForwardPass(), OnIntegers(),
            Cost(),        UpstreamTolerance()};
}

Stress stress_of(const op::Rope& rope, const NodeView& view) {
    const double size = fitting_size(view, rope.x, fitting_size_of_results(view, beyond_half));
    return {{Round{Pass::LargeValues, "the angles of late positions", {{rope.freqs, uniform(2048, 8192)}}},
             Round{Pass::LargeValues, "large values", {{rope.x, uniform(-size, size)}}}},
            {rope.x},
            {rope.x}};
}

}  // namespace claimgate::numerics
