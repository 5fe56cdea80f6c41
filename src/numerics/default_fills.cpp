#include "numerics/default_fills.hpp"

#include "numerics/number_format.hpp"

namespace claimgate::numerics {
namespace {

using Recipe = decltype(Fill::recipe);

constexpr UniformFill near_zero{-0.1, 0.1};
constexpr UniformFill near_one{0.5, 1.5};
const ListFill epsilon{{1e-5}};

UniformFill scaled(const UniformFill& fill, double factor) {
    return {fill.low * factor, fill.high * factor};
}

UniformFill fill_for_type(DataType type) {
    using enum DataType;
    switch (type) {
    case Fp4E2M1:
    case Fp6E2M3:
    case Fp6E3M2:
    case Int4:
        return {format_of(type).lowest, format_of(type).largest};
    case Fp8E8M0:
        return {0.5, 4};  // It rounds down: 0.5, 1 or 2.
    case Int8:
    case UInt8:
    case Int32:
    case Int64:
        return {-8, 8};
    default:
        return {};
    }
}

class Roles {
public:
    Roles(const Graph& graph, Fills& fills) : graph_(graph), fills_(fills) {}

    void suggest(op::Port port, const Recipe& recipe) const {
        if (port && std::holds_alternative<std::monostate>(fills_[*port].recipe)) {
            fills_[*port].recipe = recipe;
        }
    }

    void operator()(const op::Pointwise& pointwise) const {
        using enum PointwiseMode;
        const PointwiseMode mode = pointwise.mode;
        if (mode == Log || mode == Sqrt || mode == Rsqrt || mode == Reciprocal) {
            suggest(pointwise.in_0, UniformFill{positive(pointwise.in_0), 4});
        } else if (mode == Div) {
            suggest(pointwise.in_1, UniformFill{positive(*pointwise.in_1), 2});
        } else if (mode == Ceil || mode == Floor) {
            suggest(pointwise.in_0, UniformFill{-4, 4});
        } else if (mode == CmpEq || mode == CmpNeq || mode == LogicalNot || mode == LogicalAnd ||
                   mode == LogicalOr) {
            // Numbers drawn from a range are never equal, and never zero.
            suggest_cycle(pointwise.in_0, {0, 1, 1, 0, 1});
            suggest_cycle(pointwise.in_1, {1, 1, 0});
        } else if (mode == BinarySelect && is_floating(graph_.tensor(*pointwise.in_2).type)) {
            suggest_cycle(pointwise.in_2, {1, 0, 0, 1, 1, 0, 1});
        }
    }

    void operator()(const op::BatchnormInference& norm) const {
        suggest(norm.mean, near_zero);
        suggest(norm.variance, near_one);
        suggest(norm.epsilon, epsilon);
    }

    void operator()(const op::BatchnormTraining& norm) const {
        const double reach = suggest_normalized(norm.x);
        suggest(norm.prev_running_mean, scaled(near_zero, reach));
        suggest(norm.prev_running_variance, scaled(near_one, reach * reach));
        suggest(norm.momentum, UniformFill{0, 1});
        suggest(norm.epsilon, epsilon);
    }

    void operator()(const op::Layernorm& norm) const {
        suggest_normalized(norm.x);
        suggest(norm.epsilon, epsilon);
    }

    void operator()(const op::RmsNorm& norm) const {
        suggest_normalized(norm.x);
        suggest(norm.epsilon, epsilon);
    }

    void operator()(const op::LayernormBackward& norm) const { suggest(norm.epsilon, epsilon); }

    void operator()(const op::Reduction& reduction) const {
        using enum op::Reduction::Mode;
        if ((reduction.mode == Mul || reduction.mode == MulNoZeros) &&
            is_floating(graph_.tensor(reduction.in).type)) {
            // A long product of anything further from 1 is zero or infinite.
            const auto terms = static_cast<double>(graph_.tensor(reduction.in).element_count()) /
                               static_cast<double>(graph_.tensor(reduction.out).element_count());
            const double reach = std::min(0.5, 2 / std::sqrt(terms));
            suggest(reduction.in, UniformFill{1 - reach, 1 + reach});
        }
    }

    void operator()(const op::Sdpa& sdpa) const {
        suggest(sdpa.scale, UniformFill{0.1, 1});
        for (const auto& [lengths, operand] :
             {std::pair(sdpa.seq_len_q, sdpa.q), {sdpa.seq_len_kv, sdpa.k}}) {
            const auto longest = static_cast<double>(graph_.tensor(operand).dims[2]);
            suggest(lengths, UniformFill{std::ceil(longest / 2), longest});
        }
        if (sdpa.backward && graph_.tensor(sdpa.backward->d_o).type == DataType::Half) {
            // As loss scaling does, this keeps gradients that many keys share from being subnormal.
            const auto keys = static_cast<double>(graph_.tensor(sdpa.k).dims[2]);
            const auto queries = static_cast<double>(graph_.tensor(sdpa.q).dims[2]);
            const double reach = std::clamp(binade(keys / std::sqrt(queries) / 64), 1.0, 256.0);
            suggest(sdpa.backward->d_o, UniformFill{-reach, reach});
        }
    }

    void operator()(const op::BlockScaleDequantize& dequantize) const {
        // Scales that bring x back to about 1.
        const UniformFill range = fill_for_type(graph_.tensor(dequantize.x).type);
        const double size = binade(std::max(range.high, 1.0));
        suggest(dequantize.scale,
                dequantize.is_negative_scale ? UniformFill{0.5, 4} : UniformFill{0.5 / size, 4 / size});
    }

    void operator()(const auto& /*op*/) const {}

private:
    // A norm gives the same at any scale, but its epsilon shows only beside a small variance. Gives the
    // scale.
    double suggest_normalized(Uid x) const {
        const Tensor& tensor = graph_.tensor(x);
        if (tensor.is_virtual || !is_floating(tensor.type) || element_size(tensor.type) == 1) {
            return 1;
        }
        constexpr double reach = 1.0 / 16;
        suggest(x, UniformFill{-reach, reach});
        return reach;
    }

    double positive(Uid uid) const { return is_floating(graph_.tensor(uid).type) ? 0.25 : 1; }

    void suggest_cycle(op::Port port, std::vector<double> values) const {
        if (port && graph_.tensor(*port).type != DataType::Boolean) {
            values.resize(std::min(std::ssize(values), graph_.tensor(*port).element_count()));
            suggest(port, ListFill{std::move(values)});
        }
    }

    const Graph& graph_;
    Fills& fills_;
};

}  // namespace

Fills with_default_fills(const Graph& graph, Fills fills) {
    const Roles roles(graph, fills);
    for (const Node& node : graph.nodes) {
        std::visit(roles, node.op);
    }
    for (const Tensor* input : graph.inputs()) {
        roles.suggest(input->uid, fill_for_type(input->type));
    }
    return fills;
}

}  // namespace claimgate::numerics
