// ATen's pointwise ops, as graphs.
#include <cmath>

#include "import/torch/call.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::importing::torch {
namespace {

// Builds the graph of one pointwise call.
class Formula {
public:
    explicit Formula(const TorchCall& call) : call_(call), rank_(call.result().dims.size()), builder_(call) {}

    Uid unconverted(const char* argument) {
        return builder_.read_as(argument, argument, raised_to_rank(call_.shape(argument), rank_));
    }

    // A number becomes an input of one element.
    Uid operand(const char* argument) {
        if (call_.is_tensor(argument)) {
            return converted(unconverted(argument));
        }
        const DataType result = call_.result().type;
        const bool is_comparison = result == DataType::Boolean && call_.is_tensor("self");
        const DataType type = is_comparison ? call_.shape("self").type : result;
        if (!call_.is_number(argument)) {
            return builder_.read_as(argument, argument, {type, Dims(rank_, 1)});
        }
        const double number = call_.number(argument);
        if (round_to(type, number) == number) {
            return builder_.constant(argument, number, {type, Dims(rank_, 1)});
        }
        const Uid exact = builder_.listed(argument, {number}, {DataType::Float, Dims(rank_, 1)});
        return is_floating(type) ? builder_.maybe_narrowed(exact, type) : exact;
    }

    // The graph's gradient takes the forward operand, where PyTorch's takes the result, of the same shape.
    Uid operand_of_result(const char* argument) {
        return builder_.input("x", raised_to_rank(call_.shape(argument), rank_));
    }

    Uid operator()(PointwiseMode mode, const std::vector<Uid>& operands,
                   const op::PointwiseSettings& settings = {}) {
        return builder_.pointwise(mode, operands, settings);
    }

    // An inner step, which a kernel may round to its result's 16 bits.
    Uid step(PointwiseMode mode, const std::vector<Uid>& operands) {
        const DataType type = call_.result().type;
        const Uid exact = builder_.pointwise(mode, operands);
        return is_floating(type) && element_size(type) == 2 ? builder_.maybe_narrowed(exact, type) : exact;
    }

    TorchLowerings giving(Uid result) { return {builder_.giving(result)}; }

private:
    // PyTorch brings operands to one type first, which may round them.
    Uid converted(Uid operand) {
        const DataType own = builder_[operand].type;
        const DataType result = call_.result().type;
        const DataType common =
            result == DataType::Boolean && call_.is_tensor("self") ? call_.shape("self").type : result;
        if (own == common || own == DataType::Boolean || element_size(own) < element_size(common)) {
            return operand;
        }
        require_expressible(is_floating(result), "its operands differ in type");
        return builder_.maybe_narrowed(operand, result);
    }

    const TorchCall& call_;
    std::size_t rank_;
    TorchLowering builder_;
};

auto plain(PointwiseMode mode, const std::vector<const char*>& arguments) {
    return [=](const TorchCall& call) {
        require_expressible(!call.has("rounding_mode"), "it rounds its quotient");
        Formula formula(call);
        std::vector<Uid> operands;
        operands.reserve(arguments.size());
        for (const char* argument : arguments) {
            operands.push_back(formula.operand(argument));
        }
        return formula.giving(formula(mode, operands));
    };
}

auto scaled_sum(PointwiseMode mode, const char* first, const char* second) {
    return [=](const TorchCall& call) {
        Formula formula(call);
        const Uid a = formula.operand(first);
        const Uid b = formula.operand(second);
        const Uid scaled = call.is_number("alpha") && call.number("alpha") == 1
                               ? b
                               : formula.step(PointwiseMode::Mul, {b, formula.operand("alpha")});
        return formula.giving(formula(mode, {a, scaled}));
    };
}

// self + value * (tensor1 `mode` tensor2)
auto update(PointwiseMode mode) {
    return [=](const TorchCall& call) {
        Formula formula(call);
        const Uid self = formula.operand("self");
        const Uid step = formula.step(mode, {formula.operand("tensor1"), formula.operand("tensor2")});
        return formula.giving(formula(
            PointwiseMode::Add, {self, formula.step(PointwiseMode::Mul, {step, formula.operand("value")})}));
    };
}

TorchLowerings interpolation(const TorchCall& call) {
    using enum PointwiseMode;
    Formula formula(call);
    const Uid start = formula.operand("self");
    const Uid way = formula.step(Sub, {formula.operand("end"), start});
    return formula.giving(formula(Add, {start, formula.step(Mul, {way, formula.operand("weight")})}));
}

TorchLowerings power(const TorchCall& call) {
    using enum PointwiseMode;
    require_expressible(call.is_tensor("self") && call.is_number("exponent"), no_equivalent);
    const double exponent = call.number("exponent");
    static const std::map<double, PointwiseMode> modes{
        {-1, Reciprocal}, {-0.5, Rsqrt}, {0.5, Sqrt}, {1, Identity}};
    Formula formula(call);
    const Uid x = formula.operand("self");
    if (exponent == 2 || exponent == 3) {
        return formula.giving(formula(Mul, {exponent == 2 ? x : formula.step(Mul, {x, x}), x}));
    }
    require_expressible(modes.contains(exponent), "its exponent is not -1, -0.5, 0.5, 1, 2 or 3");
    return formula.giving(formula(modes.at(exponent), {x}));
}

TorchLowerings conversion(const TorchCall& call) {
    const DataType from = call.shape("self").type;
    const DataType to = call.result().type;
    require_expressible(from != to, only_moves_data);
    require_expressible(is_floating(to), "PyTorch truncates and wraps, where a graph may round and saturate");
    Formula formula(call);
    return formula.giving(formula(PointwiseMode::Identity, {formula.unconverted("self")}));
}

// The settings of each activation, in either direction, by the names of its arguments.
op::PointwiseSettings settings_of(const TorchCall& call) {
    const auto setting = [&](const char* argument) {
        require_expressible(!call.is_tensor(argument), "its limit is a tensor");
        return call.has(argument) ? std::optional(static_cast<float>(call.number(argument))) : std::nullopt;
    };
    const char* low = call.has("min") ? "min" : "min_val";
    const char* high = call.has("max") ? "max" : "max_val";
    op::PointwiseSettings settings{.relu_lower_clip = setting(low),
                                   .relu_upper_clip = setting(high),
                                   .relu_lower_clip_slope = setting("negative_slope"),
                                   .elu_alpha = setting("alpha"),
                                   .softplus_beta = setting("beta")};
    // JSON has no infinity.
    for (auto* limit : {&settings.relu_lower_clip, &settings.relu_upper_clip}) {
        *limit = *limit && std::isfinite(**limit) ? *limit : std::nullopt;
    }
    if ((call.name().starts_with("clamp") || call.has(low)) && !settings.relu_lower_clip) {
        settings.relu_lower_clip = std::numeric_limits<float>::lowest();
    }
    require_expressible(setting("scale").value_or(1) == 1 && setting("input_scale").value_or(1) == 1,
                        "it is scaled");
    // Past its threshold, PyTorch's softplus is its operand. Only a float hides that.
    require_expressible(!call.name().starts_with("softplus") ||
                            (setting("threshold") >= 20 && call.result().type != DataType::Double),
                        "it has a threshold");
    require_expressible(call.name() != "threshold_backward" || setting("threshold") == 0,
                        "its threshold is not 0");
    return settings;
}

auto activation(PointwiseMode mode) {
    return [=](const TorchCall& call) {
        using enum PointwiseMode;
        const bool uses_tanh = call.has("approximate") && call["approximate"].string() == "tanh";
        Formula formula(call);
        if (!call.has("grad_output")) {
            return formula.giving(
                formula(uses_tanh ? GeluApproxTanhFwd : mode, {formula.operand("self")}, settings_of(call)));
        }
        const char* x = call.has("self") ? "self" : (call.has("output") ? "output" : "self_or_result");
        const bool is_result = call.has("output") || (call.has("is_result") && call["is_result"].boolean());
        return formula.giving(formula(
            uses_tanh ? GeluApproxTanhBwd : mode,
            {formula.operand("grad_output"), is_result ? formula.operand_of_result(x) : formula.operand(x)},
            settings_of(call)));
    };
}

TorchRules pointwise_rules() {
    using enum PointwiseMode;
    using Modes = std::initializer_list<std::pair<std::string_view, PointwiseMode>>;
    TorchRules rules{{"add", scaled_sum(Add, "self", "other")},
                     {"sub", scaled_sum(Sub, "self", "other")},
                     {"rsub", scaled_sum(Sub, "other", "self")},
                     {"addcmul", update(Mul)},
                     {"addcdiv", update(Div)},
                     {"lerp", interpolation},
                     {"pow", power},
                     {"_to_copy", conversion},
                     {"where", plain(BinarySelect, {"self", "other", "condition"})},
                     {"masked_fill", plain(BinarySelect, {"value", "self", "mask"})}};
    for (const auto& [name, mode] : Modes{{"abs", Abs},
                                          {"ceil", Ceil},
                                          {"erf", Erf},
                                          {"exp", Exp},
                                          {"floor", Floor},
                                          {"log", Log},
                                          {"logical_not", LogicalNot},
                                          {"neg", Neg},
                                          {"reciprocal", Reciprocal},
                                          {"rsqrt", Rsqrt},
                                          {"sin", Sin},
                                          {"sqrt", Sqrt},
                                          {"tan", Tan}}) {
        rules[name] = plain(mode, {"self"});
    }
    for (const auto& [name, mode] : Modes{{"div", Div},
                                          {"eq", CmpEq},
                                          {"ge", CmpGe},
                                          {"gt", CmpGt},
                                          {"le", CmpLe},
                                          {"lt", CmpLt},
                                          {"logical_and", LogicalAnd},
                                          {"logical_or", LogicalOr},
                                          {"maximum", Max},
                                          {"minimum", Min},
                                          {"mul", Mul},
                                          {"ne", CmpNeq}}) {
        rules[name] = plain(mode, {"self", "other"});
    }
    for (const auto& [name, mode] : Modes{{"relu", ReluFwd},
                                          {"threshold_backward", ReluBwd},
                                          {"leaky_relu", ReluFwd},
                                          {"leaky_relu_backward", ReluBwd},
                                          {"hardtanh", ReluFwd},

                                          {"clamp", ReluFwd},
                                          {"clamp_min", ReluFwd},
                                          {"clamp_max", ReluFwd},
                                          {"elu", EluFwd},
                                          {"elu_backward", EluBwd},
                                          {"gelu", GeluFwd},
                                          {"gelu_backward", GeluBwd},
                                          {"sigmoid", SigmoidFwd},
                                          {"sigmoid_backward", SigmoidBwd},
                                          {"silu", SwishFwd},
                                          {"silu_backward", SwishBwd},
                                          {"softplus", SoftplusFwd},
                                          {"softplus_backward", SoftplusBwd},
                                          {"tanh", TanhFwd},
                                          {"tanh_backward", TanhBwd}}) {
        rules[name] = activation(mode);
    }
    return rules;
}

}  // namespace
}  // namespace claimgate::importing::torch

namespace claimgate::importing {

const TorchRules& torch_pointwise_rules() {
    static const TorchRules rules = torch::pointwise_rules();
    return rules;
}

}  // namespace claimgate::importing
