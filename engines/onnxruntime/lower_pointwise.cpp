#include <algorithm>
#include <limits>
#include <numbers>

#include "onnxruntime/lowering.hpp"

namespace claimgate::ort {
namespace {

using enum PointwiseMode;

constexpr double root_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715;

// The modes that are one ONNX operator with no settings.
constexpr std::pair<PointwiseMode, std::string_view> plain_operators[] = {{Abs, "Abs"},
                                                                          {Ceil, "Ceil"},
                                                                          {Erf, "Erf"},
                                                                          {Exp, "Exp"},
                                                                          {Floor, "Floor"},
                                                                          {Identity, "Identity"},
                                                                          {Log, "Log"},
                                                                          {Neg, "Neg"},
                                                                          {Reciprocal, "Reciprocal"},
                                                                          {SigmoidFwd, "Sigmoid"},
                                                                          {Sin, "Sin"},
                                                                          {Sqrt, "Sqrt"},
                                                                          {Tan, "Tan"},
                                                                          {TanhFwd, "Tanh"},
                                                                          {Add, "Add"},
                                                                          {Div, "Div"},
                                                                          {Max, "Max"},
                                                                          {Min, "Min"},
                                                                          {Mul, "Mul"},
                                                                          {Sub, "Sub"}};
constexpr std::pair<PointwiseMode, std::string_view> comparisons[] = {
    {CmpEq, "Equal"},   {CmpNeq, "Equal"},      {CmpGe, "GreaterOrEqual"},
    {CmpGt, "Greater"}, {CmpLe, "LessOrEqual"}, {CmpLt, "Less"}};
constexpr std::pair<PointwiseMode, std::string_view> connectives[] = {
    {LogicalNot, "Not"}, {LogicalAnd, "And"}, {LogicalOr, "Or"}};

std::optional<std::string_view> find(std::span<const std::pair<PointwiseMode, std::string_view>> operators,
                                     PointwiseMode mode) {
    const auto found = std::ranges::find(operators, mode, [](const auto& entry) { return entry.first; });
    return found != operators.end() ? std::optional(found->second) : std::nullopt;
}

// A value in a formula. Arithmetic on it adds nodes to the model.
struct Term {
    Model* model;
    Value value;

    Term number(double constant) const { return {model, model->constant(constant, value.type)}; }
    Term apply(std::string_view op) const { return {model, model->apply(op, {value})}; }
    Term apply(std::string_view op, const Term& other) const {
        return {model, model->apply(op, {value, other.value})};
    }
    Term if_above(double threshold, const Term& above, const Term& otherwise) const {
        const Value is_above = model->test("Greater", {value, number(threshold).value});
        return {model, model->where(is_above, above.value, otherwise.value)};
    }

    Term operator+(const Term& other) const { return apply("Add", other); }
    Term operator*(const Term& other) const { return apply("Mul", other); }
    Term operator+(double constant) const { return constant == 0 ? *this : *this + number(constant); }
    Term operator*(double constant) const { return constant == 1 ? *this : *this * number(constant); }
    Term from_one() const { return number(1).apply("Sub", *this); }
};

class Pointwise {
public:
    Pointwise(Lowering& model, const op::Pointwise& op)
        : model_(model),
          op_(op),
          low_(op.relu_lower_clip.value_or(0)),
          slope_(op.relu_lower_clip_slope.value_or(0)),
          alpha_(op.elu_alpha.value_or(1)),
          beta_((op.mode == SwishFwd || op.mode == SwishBwd ? op.swish_beta : op.softplus_beta).value_or(1)),
          type_(model.common_type({op.in_0, op.in_1, op.out})) {}

    Value result() {
        if (op_.mode == Div && !is_floating(type_)) {
            type_ = DataType::Double;  // On integers, ONNX would truncate the quotient.
        }
        if (const auto name = find(plain_operators, op_.mode)) {
            return model_.apply(*name, operands(type_));
        }
        if (const auto name = find(comparisons, op_.mode)) {
            const Value holds = model_.test(*name, operands(model_.common_type({op_.in_0, op_.in_1})));
            return op_.mode == CmpNeq ? model_.test("Not", {holds}) : holds;
        }
        if (const auto name = find(connectives, op_.mode)) {
            return model_.test(*name, operands(DataType::Boolean));
        }
        if (const std::optional<Value> value = operator_with_settings()) {
            return *value;
        }
        return formula().value;
    }

private:
    Model::Inputs operands(DataType type) {
        Model::Inputs values{model_.read(op_.in_0, type)};
        if (op_.in_1) {
            values.push_back(model_.read(*op_.in_1, type));
        }
        return values;
    }

    // Nothing if the settings are beyond any one operator.
    std::optional<Value> operator_with_settings() {
        switch (op_.mode) {
        case BinarySelect: {
            const Model::Inputs choices = operands(type_);
            return model_.where(model_.read(*op_.in_2, DataType::Boolean), choices[0], choices[1]);
        }
        case EluFwd:
            return model_.apply("Elu", operands(type_), {{"alpha", alpha_}});
        case GeluApproxTanhFwd:
        case GeluFwd:
            model_.need_opset(20);
            return model_.apply("Gelu", operands(type_),
                                {{"approximate", op_.mode == GeluFwd ? "none" : "tanh"}});
        case ReluFwd:
            return rectifier();
        case SoftplusFwd:
            return beta_ == 1 ? std::optional(model_.apply("Softplus", operands(type_))) : std::nullopt;
        default:
            return std::nullopt;
        }
    }

    std::optional<Value> rectifier() {
        if (low_ == 0 && !op_.relu_upper_clip) {
            return slope_ == 0 ? model_.apply("Relu", operands(type_))
                               : model_.apply("LeakyRelu", operands(type_), {{"alpha", slope_}});
        }
        if (slope_ != 0 || high() < low_ || !is_floating(type_)) {
            return std::nullopt;
        }
        return model_.apply("Clip", {model_.read(op_.in_0, type_), model_.constant(low_, type_),
                                     model_.constant(high(), type_)});
    }

    float high() const { return op_.relu_upper_clip.value_or(std::numeric_limits<float>::max()); }

    Term formula() {
        const Model::Inputs values = operands(model_.wide_type({op_.in_0, op_.in_1, op_.out}));
        const Term a{&model_, values.front()};
        const Term b{&model_, values.back()};
        switch (op_.mode) {
        case AddSquare:
            return a + b * b;
        case ReluFwd:
            return a.if_above(low_, a.apply("Min", a.number(high())), (a + -low_) * slope_ + low_);
        case Rsqrt:
            return a.apply("Sqrt").apply("Reciprocal");
        case SoftplusFwd:
            return (a * beta_).apply("Softplus").apply("Div", a.number(beta_));
        case SwishFwd:
            return a * (a * beta_).apply("Sigmoid");
        default:
            return a * derivative(b);
        }
    }

    Term derivative(const Term& x) const {
        switch (op_.mode) {
        case EluBwd:
            return x.if_above(0, x.number(1), x.apply("Exp") * alpha_);
        case GeluApproxTanhBwd: {
            const Term square = x * x;
            const Term t = (x * (square * gelu_cubic + 1) * root_two_over_pi).apply("Tanh");
            const Term inner_slope = (square * (3 * gelu_cubic) + 1) * root_two_over_pi;
            return (x * (t * t).from_one() * inner_slope + t + 1) * 0.5;
        }
        case GeluBwd: {
            const Term erf = (x * (1 / std::numbers::sqrt2)).apply("Erf");
            return (x * (x * x * -0.5).apply("Exp") * root_two_over_pi + erf + 1) * 0.5;
        }
        case ReluBwd:
            return x.if_above(low_, x.if_above(high(), x.number(0), x.number(1)), x.number(slope_));
        case SigmoidBwd: {
            const Term sigmoid = x.apply("Sigmoid");
            return sigmoid * sigmoid.from_one();
        }
        case SoftplusBwd:
            return (x * beta_).apply("Sigmoid");
        case SwishBwd: {
            const Term scaled = x * beta_;
            const Term sigmoid = scaled.apply("Sigmoid");
            return sigmoid * (scaled * sigmoid.from_one() + 1);
        }
        case TanhBwd: {
            const Term t = x.apply("Tanh");
            return (t * t).from_one();
        }
        default:
            sdk::decline(sformat("the bridge has no ONNX form of {}", pointwise_modes[op_.mode]));
        }
    }

    Lowering& model_;
    const op::Pointwise& op_;
    float low_, slope_, alpha_, beta_;
    DataType type_;
};

// A running count of ones. ONNX Runtime would compute a Range, and its expansion, while it builds.
Value coordinates(Lowering& model, const Dims& out, std::optional<std::int64_t> axis) {
    require(axis >= 0 && axis < std::ssize(out), "gen_index needs an axis of its output");
    Dims line(out.size(), 1);
    line[*axis] = out[*axis];
    const Value ones = model.table(DataType::Int64, line, [](std::int64_t) { return 1.0F; });
    const Value along = model.constant(static_cast<double>(*axis), DataType::Int64);
    return model.expand(model.apply("CumSum", {ones, along}, {{"exclusive", 1}}), out);
}

// Whether the inputs, broadcast against each other, already have these dims.
bool inputs_fill(const Lowering& model, const op::Pointwise& pointwise, const Dims& out) {
    Dims filled;
    for (const op::Port& port : {op::Port(pointwise.in_0), pointwise.in_1, pointwise.in_2}) {
        if (port) {
            const Dims& in = model.dims(*port);
            filled.insert(filled.begin(), in.size() - std::min(in.size(), filled.size()), 1);
            std::transform(in.rbegin(), in.rend(), filled.rbegin(), filled.rbegin(), std::ranges::max);
        }
    }
    return filled == out;
}

}  // namespace

void lower(Lowering& model, const op::Pointwise& pointwise) {
    const int inputs = input_count(pointwise.mode);
    require(pointwise.in_1.has_value() == (inputs >= 2) && pointwise.in_2.has_value() == (inputs >= 3),
            "the operation takes another number of inputs");
    const Dims& out = model.dims(pointwise.out);
    if (pointwise.mode == GenIndex) {
        return model.write(pointwise.out, coordinates(model, out, pointwise.axis));
    }
    const Value result = Pointwise(model, pointwise).result();
    model.write(pointwise.out, inputs_fill(model, pointwise, out) ? result : model.expand(result, out));
}

}  // namespace claimgate::ort
