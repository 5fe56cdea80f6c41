#include "numerics/reference/sum_rules.hpp"

#include <algorithm>
#include <ranges>

#include "graph/native.hpp"
#include "numerics/reference/ops/pointwise_formulas.hpp"
#include "numerics/reference/ops/traits.hpp"

namespace claimgate::numerics {
namespace {

// A matrix unit that is given floats drops their low bits, and does not round them.
constexpr int tf32_bits = 11;
constexpr double tf32_error = 0x1p-10;
// The product of the two low parts is left out, and each of them is cut.
constexpr double three_tf32_error = 0x1p-19;

// How many roundoffs the transforms of a Winograd convolution cost, by its tile of outputs. FFTs take fewer.
constexpr double roundings_of_2x2 = 8;
constexpr double roundings_of_4x4 = 48;
constexpr double roundings_of_6x6 = 500;

bool is_pointwise(const Node& node, std::initializer_list<PointwiseMode> modes) {
    const auto* pointwise = std::get_if<op::Pointwise>(&node.op);
    return pointwise != nullptr && std::ranges::count(modes, pointwise->mode) > 0;
}

// A fused kernel multiplies quantised operands as they are stored, and applies their scales to the sum.
DataType multiplied_type(const Graph& graph, Uid uid) {
    DataType type = graph.tensor(uid).type;
    for (const Node& node : std::views::reverse(graph.nodes)) {
        if (node.writes_to(uid) && (std::holds_alternative<op::BlockScaleDequantize>(node.op) ||
                                    is_pointwise(node, {PointwiseMode::Mul, PointwiseMode::Identity}))) {
            uid = node.reads.front();
            const DataType source = graph.tensor(uid).type;
            type = is_floating(source) && bit_width(source) < bit_width(type) ? source : type;
        }
    }
    return type;
}

void add_units(const MatrixUnits& units, DataType a, DataType b, SumRules& rules) {
    const bool has_floats = a == DataType::Float || b == DataType::Float;
    if (has_floats && rules.narrowing == 0 && !units.splits_floats) {
        return;
    }
    rules.unit = bit_width(a) <= 8 && bit_width(b) <= 8 ? units.narrow : units.wide;
    rules.flushes_operands = units.flushes_subnormal_operands;
    if (has_floats && units.splits_floats) {
        rules.splitting = three_tf32_error;
        rules.unit.bias *= 3;
    }
}

void add_narrowing(const EngineArithmetic& engine, double float_operands, SumRules& rules) {
    const auto narrow = [&](Allowance allowance, int bits, double error) {
        if (engine.allows(allowance)) {
            rules.narrowing = std::max(rules.narrowing, float_operands * error);
            rules.operand_bits = std::min(rules.operand_bits, bits);
        }
    };
    narrow(Allowance::Tf32, tf32_bits, tf32_error);
    narrow(Allowance::Half, format_of(DataType::Half).precision, format_of(DataType::Half).roundoff);
    narrow(Allowance::BFloat16, format_of(DataType::BFloat16).precision,
           format_of(DataType::BFloat16).roundoff);
    rules.narrows_to_half = engine.allows(Allowance::Half);
}

// Follows a product past its bias, to a batchnorm or a factor that is the same for many of its elements.
void add_folding(const Graph& graph, const Node& product, const NumberFormat& weights, SumRules& rules) {
    Uid result = product.writes.front();
    for (const Node& node : graph.nodes) {
        if (!node.reads_from(result) || !graph.tensor(result).is_virtual) {
            continue;
        }
        const Tensor& other = graph.tensor(node.reads.front() == result ? node.reads.back() : node.reads[0]);
        const bool scales = is_pointwise(node, {PointwiseMode::Mul, PointwiseMode::Div}) &&
                            !other.is_virtual && other.element_count() < graph.tensor(result).element_count();
        if (scales || std::holds_alternative<op::BatchnormInference>(node.op)) {
            rules.folding = weights.roundoff;
            rules.folded = is_pointwise(node, {PointwiseMode::Mul}) ? op::Port(other.uid) : std::nullopt;
            rules.operand_bits = std::min(rules.operand_bits, weights.precision - 2);
            return;
        }
        result = is_pointwise(node, {PointwiseMode::Add}) ? node.writes.front() : result;
    }
}

void add_transforms(const EngineArithmetic& engine, DataType image, SumRules& rules) {
    if (!engine.allows(Allowance::Winograd) && !engine.allows(Allowance::Fft)) {
        return;
    }
    rules.transform =
        roundings_of_6x6 * format_of(image == DataType::Double ? image : DataType::Float).roundoff;
    if (!engine.allows(Allowance::Winograd)) {
        return;
    }
    // What another allowance narrows is then in the transformed domain.
    const double of_partials = rules.partial_type ? format_of(*rules.partial_type).roundoff : 0;
    rules.transform += roundings_of_4x4 * std::max(rules.narrowing / 2, of_partials);
    if (has_16_bits(image)) {
        rules.stored_transform = roundings_of_2x2 * format_of(image).roundoff;
        rules.operand_bits = std::min(rules.operand_bits, format_of(image).precision - 2);
    }
}

void add_partial_sums(const Graph& graph, const Node& node, const EngineArithmetic& engine, SumRules& rules) {
    for (const Uid uid : {node.reads.front(), node.writes.front()}) {
        if (engine.allows(Allowance::NarrowPartialSums) && has_16_bits(graph.tensor(uid).type)) {
            rules.partial_type = graph.tensor(uid).type;
        }
    }
    if (engine.sums_kept_in) {
        rules.partial_type = engine.sums_kept_in;
        rules.narrows_every_term = true;
    }
}

bool has_function(const Node& node) {
    const auto* pointwise = std::get_if<op::Pointwise>(&node.op);
    return pointwise != nullptr
               ? is_function(pointwise->mode)
               : std::holds_alternative<op::Softmax>(node.op) || std::holds_alternative<op::Sdpa>(node.op) ||
                     std::holds_alternative<op::Rope>(node.op);
}

bool touches(Allowance allowance, const Graph& graph, const Node& node) {
    if (graph.is_only_native()) {
        // Little is known of its ops until it is evaluated.
        const bool is_for_convolutions = allowance == Allowance::Winograd || allowance == Allowance::Fft;
        return !is_for_convolutions || !graph.native->torch ||
               std::ranges::any_of(graph.native->torch->graph.nodes, [](const onnx::Node& each) {
                   return each.op.find("conv") != std::string::npos;
               });
    }
    if (allowance == Allowance::BFloat16Tensors) {
        return std::ranges::count(graph.tensors, DataType::Float, &Tensor::type) > 0;
    }
    if (allowance == Allowance::ApproximateFunctions) {
        return has_function(node);
    }
    if (allowance == Allowance::TruncatingStores) {
        return std::ranges::any_of(node.writes,
                                   [&](Uid uid) { return is_narrower_than_float(graph.tensor(uid).type); });
    }
    return sum_rules_of(graph, node, {.allowances = {allowance}}) != sum_rules_of(graph, node, {});
}

}  // namespace

double SumRules::integer_limit() const {
    const int of_units =
        unit.fraction_bits > 0 ? unit.fraction_bits + 1 : std::numeric_limits<double>::digits;
    return std::ldexp(1, partial_type ? std::min(of_units, format_of(*partial_type).precision) : of_units);
}

SumRules sum_rules_of(const Graph& graph, const Node& node, const EngineArithmetic& engine) {
    const auto* sdpa = std::get_if<op::Sdpa>(&node.op);
    const OnIntegers sums = sdpa != nullptr ? OnIntegers{.first = sdpa->q, .second = sdpa->k}
                                            : traits_of(graph, node).on_integers;
    const auto type = [&](Uid uid) { return graph.tensor(uid).type; };
    const bool adds = sums.second || std::holds_alternative<op::Reduction>(node.op);
    SumRules rules;
    if (!adds || std::ranges::none_of(node.reads, is_floating, type)) {
        return rules;
    }
    add_partial_sums(graph, node, engine, rules);
    if (!sums.second) {
        return rules;
    }
    const std::array types{type(sums.first), type(*sums.second)};
    if (const auto floats = std::ranges::count(types, DataType::Float); floats > 0) {
        add_narrowing(engine, static_cast<double>(floats), rules);
    }
    if (engine.units != nullptr && std::ranges::count(types, DataType::Double) == 0) {
        add_units(*engine.units, multiplied_type(graph, sums.first), multiplied_type(graph, *sums.second),
                  rules);
    }
    if (sdpa == nullptr && has_16_bits(types[1])) {
        add_folding(graph, node, format_of(types[1]), rules);
    }
    if (std::holds_alternative<op::Convolution>(node.op)) {
        add_transforms(engine, types[0], rules);
    }
    return rules;
}

Allowances allowances_that_touch(const Graph& graph, Allowances allowances) {
    std::erase_if(allowances, [&](Allowance allowance) {
        return std::ranges::none_of(graph.nodes,
                                    [&](const Node& node) { return touches(allowance, graph, node); });
    });
    return allowances;
}

}  // namespace claimgate::numerics
