#include "numerics/reference/ops/ops.hpp"
#include "numerics/reference/ops/pointwise_formulas.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

using enum PointwiseMode;

void set_coordinates(Array& out, const Box& box, std::size_t axis) {
    Dims counting(box.dims.size(), 0);
    counting[axis] = 1;
    for_each_run(out.dims, {out.strides, counting}, [&](const StridedRun& run) {
        for (std::int64_t i = 0; i < run.length; ++i) {
            set_element(out, run.at(0, i), {static_cast<double>(box.first[axis] + run.at(1, i))});
        }
    });
}

bool is_pole(const PointwiseOperands& in, const Bounded& result) {
    return !std::isfinite(result.value) &&
           std::ranges::all_of(in, [](const Bounded& x) { return std::isfinite(x.value); });
}

// What a mode's default inputs must be like for its result to be defined, and to vary.
enum class Domain { Any, Positive, PositiveDivisor, SeveralIntegers, ZerosAndOnes, Condition };

struct InputNeeds {
    Domain domain = Domain::Any;
    bool is_tame_on_integers = false;
};

constexpr PerMode<InputNeeds> input_needs{
    {{Abs, Add, Identity, Max, Min, Mul, Neg, Sub}, {Domain::Any, true}},
    {{EluFwd, GeluApproxTanhFwd, GeluFwd, ReluBwd, ReluFwd, SigmoidFwd, SwishFwd, TanhFwd},
     {Domain::Any, true}},
    {{AddSquare, CmpGe, CmpGt, CmpLe, CmpLt, Erf, Exp, GenIndex, Sin, SoftplusFwd, Tan}, {}},
    {{EluBwd, GeluApproxTanhBwd, GeluBwd, SigmoidBwd, SoftplusBwd, SwishBwd, TanhBwd}, {}},
    {{Log, Reciprocal, Rsqrt, Sqrt}, {Domain::Positive}},
    {{Div}, {Domain::PositiveDivisor}},
    {{Ceil, Floor}, {Domain::SeveralIntegers}},
    // Numbers drawn from a range are never equal, and never zero.
    {{CmpEq, CmpNeq, LogicalAnd, LogicalNot, LogicalOr}, {Domain::ZerosAndOnes}},
    {{BinarySelect}, {Domain::Condition, true}}};

DefaultFills fills_for(const op::Pointwise& op, const NodeView& view) {
    const auto positive = [&](Uid uid, double high) {
        return DefaultFills{{uid, UniformFill{is_floating(view.type(uid)) ? 0.25 : 1, high}}};
    };
    const auto cycle = [&](op::Port port, std::vector<double> values) -> DefaultFills::value_type {
        if (!port || view.type(*port) == DataType::Boolean) {
            return {};
        }
        values.resize(std::min<std::int64_t>(std::ssize(values), product(view.dims(*port))));
        return {port, ListFill{std::move(values)}};
    };
    switch (input_needs[op.mode].domain) {
    case Domain::Positive:
        return positive(op.in_0, 4);
    case Domain::PositiveDivisor:
        return positive(*op.in_1, 2);
    case Domain::SeveralIntegers:
        return {{op.in_0, UniformFill{-4, 4}}};
    case Domain::ZerosAndOnes:
        return {cycle(op.in_0, {0, 1, 1, 0, 1}), cycle(op.in_1, {1, 1, 0})};
    case Domain::Condition:
        return {cycle(is_floating(view.type(*op.in_2)) ? op.in_2 : std::nullopt, {1, 0, 0, 1, 1, 0, 1})};
    case Domain::Any:
        break;
    }
    return {};
}

}  // namespace

void evaluate(const op::Pointwise& pointwise, Evaluation& evaluation) {
    const Tensor& out = evaluation.tensor(pointwise.out);
    evaluation.for_each_tile(Grid::fitting(out.dims, out.strides, elements_per_tile),
                             [&](const Box& tile) { evaluate_tile(pointwise, evaluation, tile); });
}

void evaluate_tile(const op::Pointwise& pointwise, const Evaluation& evaluation, const Box& box) {
    const Arithmetic& arithmetic = evaluation.arithmetic;
    Array out = Array::allocate(box.dims, dense_strides(box.dims, evaluation.tensor(pointwise.out).strides));
    if (pointwise.mode == GenIndex) {
        set_coordinates(out, box, *pointwise.settings.axis);
        return evaluation.write(pointwise.out, box, std::move(out));
    }
    std::vector<Array> inputs;
    std::vector<Dims> layouts{out.strides};
    for (const op::Port& port : {op::Port(pointwise.in_0), pointwise.in_1, pointwise.in_2}) {
        if (port) {
            const Array& input =
                inputs.emplace_back(evaluation.operands.read(*port, box.projected(evaluation.dims(*port))));
            layouts.push_back(broadcast_strides(input.dims, input.strides, box.dims.size()));
        }
    }
    if (pointwise.mode == Add || pointwise.mode == Sub) {
        out.sum_roundings = std::max(inputs[0].sum_roundings, inputs[1].sum_roundings);
    }
    const PointwiseFormula formula = formula_of(pointwise.mode);
    for_each_run(out.dims, layouts, [&](const StridedRun& run) {
        PointwiseOperands in{};
        for (std::int64_t i = 0; i < run.length; ++i) {
            for (std::size_t port = 0; port < inputs.size(); ++port) {
                in[port] = element(inputs[port], run.at(port + 1, i));
            }
            Bounded result = formula(pointwise, in, arithmetic);
            if (!evaluation.settings.keeps_poles() && is_pole(in, result)) [[unlikely]] {
                result = unknown;
            }
            if (out.sum_roundings > 0) {
                result.error += error_as_first_term(in[1], in[0], inputs[0].sum_roundings, arithmetic) +
                                error_as_first_term(in[0], in[1], inputs[1].sum_roundings, arithmetic);
            }
            set_element(out, run.at(0, i), result);
        }
    });
    evaluation.write(pointwise.out, box, std::move(out));
}

Traits traits_of(const op::Pointwise& pointwise, const NodeView& view) {
    return {Feature(),     fills_for(pointwise, view),
            ForwardPass(), OnIntegers{input_needs[pointwise.mode].is_tame_on_integers},
            Cost(),        UpstreamTolerance{1e-5, 1e-3, 1e-2}};
}

}  // namespace claimgate::numerics
