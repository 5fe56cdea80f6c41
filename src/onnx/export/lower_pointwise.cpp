#include <algorithm>
#include <numbers>

#include "onnx/export/lowering.hpp"

namespace claimgate::to_onnx {
namespace {

using enum PointwiseMode;

constexpr double root_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715;

// A value in a formula. Arithmetic on it adds nodes to the model.
struct Term {
    Builder* model;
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

Term gelu_tanh_slope(const Term& x) {
    const Term square = x * x;
    const Term t = (x * (square * gelu_cubic + 1) * root_two_over_pi).apply("Tanh");
    const Term inner_slope = (square * (3 * gelu_cubic) + 1) * root_two_over_pi;
    return (x * (t * t).from_one() * inner_slope + t + 1) * 0.5;
}

Term gelu_slope(const Term& x) {
    const Term erf = (x * (1 / std::numbers::sqrt2)).apply("Erf");
    return (x * (x * x * -0.5).apply("Exp") * root_two_over_pi + erf + 1) * 0.5;
}

Term sigmoid_slope(const Term& x) {
    const Term sigmoid = x.apply("Sigmoid");
    return sigmoid * sigmoid.from_one();
}

Term swish_slope(const Term& x) {
    const Term sigmoid = x.apply("Sigmoid");
    return sigmoid * (x * sigmoid.from_one() + 1);
}

Term tanh_slope(const Term& x) {
    const Term t = x.apply("Tanh");
    return (t * t).from_one();
}

// A running count of ones. ONNX Runtime would compute a Range, and its expansion, while it builds.
Value coordinates(Lowering& model, const Dims& out, std::optional<std::int64_t> axis) {
    require(axis >= 0 && axis < std::ssize(out), "gen_index needs an axis of its output");
    Dims line(out.size(), 1);
    line[*axis] = out[*axis];
    const Value ones = model.table(DataType::Int64, line, [](std::int64_t) { return 1.0F; });
    const Value along = model.constant(static_cast<double>(*axis), DataType::Int64);
    return model.expand(model.apply("CumSum", {ones, along}, {{"exclusive", 1}}), out);
}

// The current node, and the ways to express it in ONNX.
struct Pointwise {
    Lowering& model;
    const op::Pointwise& op;
    DataType type = model.common_type({op.in_0, op.in_1, op.out});

    Builder::Inputs operands(DataType as) const {
        Builder::Inputs values{model.read(op.in_0, as)};
        if (op.in_1) {
            values.push_back(model.read(*op.in_1, as));
        }
        return values;
    }

    Value one(std::string_view name) const { return model.apply(name, operands(type)); }
    Value comparison(std::string_view name) const {
        return model.test(name, operands(model.common_type({op.in_0, op.in_1})));
    }
    Value logic(std::string_view name) const { return model.test(name, operands(DataType::Boolean)); }

    // Of several operators, given the first and the last operand.
    Value formula(const std::function<Term(const Term&, const Term&)>& of) const {
        const Builder::Inputs values = operands(model.wide_type({op.in_0, op.in_1, op.out}));
        return of({&model, values.front()}, {&model, values.back()}).value;
    }
    Value gradient(const std::function<Term(const Term&)>& slope) const {
        return formula([&](const Term& dy, const Term& x) { return dy * slope(x); });
    }

    // On integers, ONNX would truncate the quotient.
    Value quotient() const {
        return model.apply("Div", operands(is_floating(type) ? type : DataType::Double));
    }

    Value selection() const {
        const Builder::Inputs choices = operands(type);
        return model.where(model.read(*op.in_2, DataType::Boolean), choices[0], choices[1]);
    }

    Value gelu(const char* approximation) const {
        model.need_opset(20);
        return model.apply("Gelu", operands(type), {{"approximate", approximation}});
    }

    Value relu() const {
        const float low = op.lower_clip();
        const float high = op.upper_clip();
        if (low == 0 && !op.settings.relu_upper_clip) {
            return op.slope() == 0 ? one("Relu")
                                   : model.apply("LeakyRelu", operands(type), {{"alpha", op.slope()}});
        }
        if (op.slope() == 0 && low <= high && is_floating(type)) {
            return model.apply(
                "Clip", {model.read(op.in_0, type), model.constant(low, type), model.constant(high, type)});
        }
        return formula([&](const Term& a, const Term& /*b*/) {
            return a.if_above(low, a.apply("Min", a.number(high)), (a + -low) * op.slope() + low);
        });
    }

    Value relu_gradient() const {
        return gradient([&](const Term& x) {
            return x.if_above(op.lower_clip(), x.if_above(op.upper_clip(), x.number(0), x.number(1)),
                              x.number(op.slope()));
        });
    }

    Value elu_gradient() const {
        return gradient(
            [&](const Term& x) { return x.if_above(0, x.number(1), x.apply("Exp") * op.alpha()); });
    }

    Value softplus() const {
        const auto scaled = [&](const Term& a, const Term& /*b*/) {
            return (a * op.beta()).apply("Softplus").apply("Div", a.number(op.beta()));
        };
        return op.beta() == 1 ? one("Softplus") : formula(scaled);
    }

    Value swish() const {
        return formula(
            [&](const Term& a, const Term& /*b*/) { return a * (a * op.beta()).apply("Sigmoid"); });
    }
};

using P = const Pointwise&;
constexpr PerMode<Value (*)(P)> translations{
    {{Abs}, [](P p) { return p.one("Abs"); }},
    {{Ceil}, [](P p) { return p.one("Ceil"); }},
    {{Erf}, [](P p) { return p.one("Erf"); }},
    {{Exp}, [](P p) { return p.one("Exp"); }},
    {{Floor}, [](P p) { return p.one("Floor"); }},
    {{Identity}, [](P p) { return p.one("Identity"); }},
    {{Log}, [](P p) { return p.one("Log"); }},
    {{Neg}, [](P p) { return p.one("Neg"); }},
    {{Reciprocal}, [](P p) { return p.one("Reciprocal"); }},
    {{Sin}, [](P p) { return p.one("Sin"); }},
    {{Sqrt}, [](P p) { return p.one("Sqrt"); }},
    {{Tan}, [](P p) { return p.one("Tan"); }},
    {{Add}, [](P p) { return p.one("Add"); }},
    {{Max}, [](P p) { return p.one("Max"); }},
    {{Min}, [](P p) { return p.one("Min"); }},
    {{Mul}, [](P p) { return p.one("Mul"); }},
    {{Sub}, [](P p) { return p.one("Sub"); }},
    {{SigmoidFwd}, [](P p) { return p.one("Sigmoid"); }},
    {{TanhFwd}, [](P p) { return p.one("Tanh"); }},
    {{Div}, [](P p) { return p.quotient(); }},
    {{BinarySelect}, [](P p) { return p.selection(); }},
    {{CmpEq}, [](P p) { return p.comparison("Equal"); }},
    {{CmpNeq}, [](P p) { return p.model.test("Not", {p.comparison("Equal")}); }},
    {{CmpGe}, [](P p) { return p.comparison("GreaterOrEqual"); }},
    {{CmpGt}, [](P p) { return p.comparison("Greater"); }},
    {{CmpLe}, [](P p) { return p.comparison("LessOrEqual"); }},
    {{CmpLt}, [](P p) { return p.comparison("Less"); }},
    {{LogicalNot}, [](P p) { return p.logic("Not"); }},
    {{LogicalAnd}, [](P p) { return p.logic("And"); }},
    {{LogicalOr}, [](P p) { return p.logic("Or"); }},
    {{EluFwd}, [](P p) { return p.model.apply("Elu", p.operands(p.type), {{"alpha", p.op.alpha()}}); }},
    {{GeluFwd}, [](P p) { return p.gelu("none"); }},
    {{GeluApproxTanhFwd}, [](P p) { return p.gelu("tanh"); }},
    {{ReluFwd}, [](P p) { return p.relu(); }},
    {{SoftplusFwd}, [](P p) { return p.softplus(); }},
    {{SwishFwd}, [](P p) { return p.swish(); }},
    {{AddSquare}, [](P p) { return p.formula([](auto& a, auto& b) { return a + b * b; }); }},
    {{Rsqrt},
     [](P p) { return p.formula([](auto& a, auto&) { return a.apply("Sqrt").apply("Reciprocal"); }); }},
    {{EluBwd}, [](P p) { return p.elu_gradient(); }},
    {{GeluApproxTanhBwd}, [](P p) { return p.gradient(gelu_tanh_slope); }},
    {{GeluBwd}, [](P p) { return p.gradient(gelu_slope); }},
    {{ReluBwd}, [](P p) { return p.relu_gradient(); }},
    {{SigmoidBwd}, [](P p) { return p.gradient(sigmoid_slope); }},
    {{SoftplusBwd},
     [](P p) { return p.gradient([&](auto& x) { return (x * p.op.beta()).apply("Sigmoid"); }); }},
    {{SwishBwd}, [](P p) { return p.gradient([&](auto& x) { return swish_slope(x * p.op.beta()); }); }},
    {{TanhBwd}, [](P p) { return p.gradient(tanh_slope); }},
    {{GenIndex}, [](P p) { return coordinates(p.model, p.model.dims(p.op.out), p.op.settings.axis); }}};

// Whether the inputs, broadcast against each other, already have these dims.
bool inputs_fill(const Lowering& model, const op::Pointwise& pointwise, const Dims& out) {
    Dims filled;
    for (const op::Port& port : {op::Port(pointwise.in_0), pointwise.in_1, pointwise.in_2}) {
        if (port) {
            filled = broadcast(filled, model.dims(*port));
        }
    }
    return filled == out;
}

}  // namespace

void lower(Lowering& model, const op::Pointwise& pointwise) {
    require(pointwise.has_its_inputs(), "the operation takes another number of inputs");
    const Dims& out = model.dims(pointwise.out);
    const Value result = translations[pointwise.mode]({model, pointwise});
    const bool is_whole = pointwise.mode == GenIndex || inputs_fill(model, pointwise, out);
    model.write(pointwise.out, is_whole ? result : model.expand(result, out));
}

void lower(Lowering& model, const op::Gather& gather) {
    const Value x = model.read(gather.x, model.tensor(gather.x).type);
    const Value indices = model.read(gather.indices, model.tensor(gather.indices).type);
    model.write(gather.y, model.apply("Gather", {x, indices}, {{"axis", gather.axis}}));
}

}  // namespace claimgate::to_onnx
