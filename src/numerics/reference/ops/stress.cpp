#include "numerics/reference/ops/stress.hpp"

#include "numerics/reference/ops/ops.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

// That of the tensor's type, unless the engine may narrow it.
const NumberFormat& range_of(const NodeView& view, Uid uid) {
    const bool is_narrowed = view.type(uid) == DataType::Float && view.engine.allows(Allowance::Half);
    return format_of(is_narrowed ? DataType::Half : view.type(uid));
}

}  // namespace

Stress stress_of(const Graph& graph, const Node& node, const EngineArithmetic& engine) {
    return std::visit([&](const auto& op) { return stress_of(op, NodeView{graph, node, engine}); }, node.op);
}

Stress stress_of(const op::Opaque& /*opaque*/, const NodeView& /*view*/) {
    return {};
}

double fitting_size(const NodeView& view, Uid uid, double wanted) {
    constexpr double headroom = 4;
    return std::min(wanted, range_of(view, uid).largest / headroom);
}

double fitting_size_of_results(const NodeView& view, double wanted) {
    for (const Uid uid : view.node.writes) {
        wanted = is_floating(view.type(uid)) ? fitting_size(view, uid, wanted) : wanted;
    }
    return wanted;
}

double tiny_for(const NodeView& view, Uid operand) {
    // Its square is still a normal float.
    constexpr double tiny = 0x1p-40;
    constexpr double headroom = 64;
    return std::max({tiny, headroom * range_of(view, operand).smallest_normal,
                     headroom * range_of(view, view.node.writes.front()).smallest_normal});
}

Round tiny_values(const NodeView& view, Uid operand) {
    const double size = tiny_for(view, operand);
    Round round{Pass::SmallValues, "very small values"};
    // Ordinary values are already at the low end of a type of a few bits.
    if (size < 0.25 && is_floating(view.type(view.node.writes.front()))) {
        round.draws.emplace_back(operand, uniform(-size, size));
    }
    return round;
}

Draw uniform(double low, double high) {
    return [=](const ElementDraw& site) { return site.between(low, high); };
}

std::int64_t place_of_peak(std::int64_t turn, std::int64_t length) {
    turn %= length;
    return turn % 2 == 0 ? length - 1 - turn / 2 : turn / 2;
}

std::int64_t rounds_for_peaks(std::int64_t groups, std::int64_t length) {
    constexpr std::int64_t most = 8;
    return std::min(divide_up(length, groups), most);
}

Draw rows_with_peak(std::int64_t length, std::int64_t first_turn, double low, double high, double peak) {
    return [=](const ElementDraw& site) {
        const bool is_peak = site.index % length == place_of_peak(first_turn + site.index / length, length);
        return is_peak ? peak : site.between(low, high);
    };
}

Draw rows_masked_at_the_start(std::int64_t length, double reach) {
    return [=](const ElementDraw& site) {
        const std::array hidden{length - divide_up(length, 16), length / 2, length / 4, std::int64_t{0}};
        return site.index % length < hidden[site.index / length % hidden.size()]
                   ? -infinity
                   : site.between(-reach, reach);
    };
}

Stress stress_of_products(const NodeView& view, Uid a, Uid b, std::int64_t terms) {
    const auto count = static_cast<double>(terms);
    const double size = fitting_size_of_results(view, beyond_half * count) / count;
    const double a_size = fitting_size(view, a, size);
    const double b_size = fitting_size(view, b, size);
    // A sum of random terms grows as their root, and a factor in [-1, 1] is about 0.6.
    Stress stress{{Round{Pass::LargeValues,
                         "large terms of one sign",
                         {{a, uniform(a_size / 4, a_size)}, {b, uniform(0.25, 1)}}},
                   Round{Pass::LargeValues,
                         "a large second operand",
                         {{a, uniform(-1, 0)}, {b, uniform(-b_size, b_size)}}},
                   tiny_values(view, a)},
                  {a, b},
                  {a},
                  0.6 * std::sqrt(count)};
    // In float or wider, scaling changes nothing unless something is narrowed on the way, which the exact
    // pass shows. So a large product is spared these rounds.
    constexpr double large_product = 5e7;
    const auto is_wide = [](const Tensor& t) {
        return t.type == DataType::Float || t.type == DataType::Double;
    };
    if (std::ranges::all_of(view.graph.tensors, is_wide) && view.graph.nodes.size() == 1 &&
        view.engine.allowances.empty() && view.elements(view.node.writes.front()) * count > large_product) {
        stress.rounds.clear();
    }
    return stress;
}

}  // namespace claimgate::numerics
