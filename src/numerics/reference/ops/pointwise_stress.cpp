#include <array>

#include "numerics/reference/ops/ops.hpp"
#include "numerics/reference/ops/pointwise_formulas.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

using enum PointwiseMode;

// Where approximations change their branch, clamp their argument or overflow, and a step to either side.
constexpr auto landmarks = std::to_array<double>({100, 7, 1e30,  11, 0,  1e5, 20,  3.5,  87, 1e10, 2.5,   800,
                                                  45,  5, 1e-30, 9,  17, 0.5, 1e3, 1e-6, 30, 1e20, 60'000});

struct Reach {
    double limit = larger_than_mask_constants;  // Past it, a sound kernel's own formula overflows.
    bool is_for_positives = false;
    bool passes_size_on = false;
};

constexpr double below_cube_overflow = 1e10;
constexpr PerMode<Reach> reaches{
    {{Abs, Add, BinarySelect, Ceil, Floor, Identity, Max, Min, Neg, ReluBwd, ReluFwd, Sub},
     {.passes_size_on = true}},
    {{EluFwd, SoftplusFwd}, {.passes_size_on = true}},
    {{AddSquare, Div, GeluApproxTanhFwd, GeluFwd, Mul, SwishFwd}, {below_cube_overflow, false, true}},
    {{EluBwd, GeluApproxTanhBwd, GeluBwd, SigmoidBwd, SoftplusBwd, SwishBwd, TanhBwd}, {below_cube_overflow}},
    {{CmpEq, CmpGe, CmpGt, CmpLe, CmpLt, CmpNeq, LogicalAnd, LogicalNot, LogicalOr}, {}},
    {{Erf, Exp, GenIndex, Reciprocal, SigmoidFwd, Sin, Tan, TanhFwd}, {}},
    {{Log, Rsqrt, Sqrt}, {.is_for_positives = true}}};

bool is_gradient(PointwiseMode mode) {
    return pointwise_modes[mode].ends_with("_bwd");
}

std::vector<double> values_to_try(const op::Pointwise& op, double limit) {
    std::vector<double> values;
    for (const auto& clip : {op.settings.relu_upper_clip, op.settings.relu_lower_clip}) {
        if (clip) {
            values.insert(values.end(),
                          {*clip + std::abs(*clip) / 4 + 1.0, *clip - std::abs(*clip) / 4 - 1.0});
        }
    }
    for (const double landmark : landmarks) {
        values.push_back(std::min(landmark, limit));
        if (!reaches[op.mode].is_for_positives && landmark > 0) {
            values.push_back(-values.back());
        }
    }
    return values;
}

// Each element takes the next of the values, so a small tensor needs several rounds.
void add_landmarks(const op::Pointwise& op, const NodeView& view, Uid argument, op::Port other,
                   Stress& stress) {
    const double limit = fitting_size(view, argument, reaches[op.mode].limit);
    const std::vector<double> values = values_to_try(op, limit);
    const std::int64_t elements = product(view.dims(argument));
    for (std::int64_t first = 0; first < std::ssize(values); first += elements) {
        const auto value_at = [=](const ElementDraw& site) {
            return values[(first + site.index) % std::ssize(values)];
        };
        Round round{Pass::LargeValues, "values of every size", {{argument, value_at}}};
        if (other) {
            // A tie, a near tie, or another of the values.
            round.draws.emplace_back(*other, [=](const ElementDraw& site) {
                const double any =
                    values[static_cast<std::size_t>(site.between(0, static_cast<double>(values.size())))];
                const std::array choices{value_at(site), any, value_at(site) * (1 + 0x1p-20), any};
                return choices[site.index % choices.size()];
            });
        }
        stress.rounds.push_back(std::move(round));
    }
}

}  // namespace

Stress stress_of(const op::Pointwise& op, const NodeView& view) {
    if (op.mode == GenIndex) {
        return {};
    }
    const Uid argument = is_gradient(op.mode) ? *op.in_1 : op.in_0;
    const op::Port other = is_gradient(op.mode) ? std::nullopt : op.in_1;
    Stress stress{.operands = {op.in_0}};
    if (op.in_1) {
        stress.operands.push_back(*op.in_1);
    }
    if (reaches[op.mode].passes_size_on) {
        stress.adds_those_inputs = op.mode == Add || op.mode == Sub;
        stress.pass_through_inputs = stress.adds_those_inputs ? stress.operands : std::vector{op.in_0};
    }
    const auto add = [&](std::string_view what, double low, double high) {
        if (high > 0 || !reaches[op.mode].is_for_positives) {
            stress.rounds.push_back(
                {Pass::LargeValues,
                 what,
                 {{argument, uniform(reaches[op.mode].is_for_positives ? std::max(low, 0.0) : low, high)}}});
        }
    };
    const bool is_computed = view.graph.tensor(argument).is_virtual;
    // A sum on the way would mix single values, but keeps a range.
    if (!is_computed) {
        add_landmarks(op, view, argument, other, stress);
    } else if (op.in_1 && !is_gradient(op.mode)) {
        return stress;  // The node before it has its own large values.
    }
    const double clip =
        std::max(std::abs(op.lower_clip()), std::abs(op.settings.relu_upper_clip.value_or(0)));
    const double past_clips = std::max(16.0, 4 * clip);
    add("values past each clip and threshold", -past_clips, past_clips);
    // These reach every lane, and the tail of a vector loop.
    add("values in the hundreds", 90, 800);
    add("values far below zero", -800, -90);
    if (is_function(op.mode)) {
        const auto of_any_small_size =
            [tiny = tiny_for(view, argument),
             signs = reaches[op.mode].is_for_positives ? 1 : 2](const ElementDraw& site) {
                return std::pow(tiny, site.fraction) * (site.index % signs == 0 ? 1 : -1);
            };
        stress.rounds.push_back(
            {Pass::SmallValues, "values of every small size", {{argument, of_any_small_size}}});
    }
    return stress;
}

}  // namespace claimgate::numerics
