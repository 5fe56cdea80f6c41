#include "numerics/reference/evaluation.hpp"

#include <algorithm>

#include "numerics/reference/ops/pointwise_formulas.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

Shortcuts shortcuts_of(const Graph& graph, const Node& node, const Settings& settings) {
    const EngineArithmetic& engine = settings.engine;
    const Tensor& result = graph.tensor(node.writes.front());
    const auto is_narrow = [](const Tensor* tensor) { return is_narrower_than_float(tensor->type); };
    const auto* pointwise = std::get_if<op::Pointwise>(&node.op);
    return {.result_type = result.type,
            .has_coarse_function = pointwise != nullptr && is_function(pointwise->mode) &&
                                   (is_narrow(&result) ||
                                    (result.is_virtual && std::ranges::all_of(graph.outputs(), is_narrow))),
            .approximates_functions = engine.allows(Allowance::ApproximateFunctions),
            .may_lose_digits_near_zero =
                settings.pass != Pass::SmallValues || engine.allows(Allowance::ApproximateFunctions),
            .truncates = engine.allows(Allowance::TruncatingStores),
            .has_usual_sums = settings.gives_usual_errors};
}

}  // namespace

Arithmetic arithmetic_of(const Graph& graph, const Node& node, const Settings& settings) {
    const auto is_double = [&](Uid uid) { return graph.tensor(uid).type == DataType::Double; };
    const auto is_integer = [&](Uid uid) { return !is_floating(graph.tensor(uid).type); };
    DataType type = node.compute_type;
    // Upstream's own kernels compute in float when a node asks for more than its results hold.
    if (type == DataType::Double && !std::ranges::all_of(node.writes, is_double)) {
        type = DataType::Float;
    }
    const bool reads_integers = std::ranges::all_of(node.reads, is_integer);
    // Narrow integers are widened before they are added, and no kernel adds fractions as integers.
    if (!is_floating(type) && type != DataType::Int64) {
        type = DataType::Int32;
    }
    // A kernel may keep wide integers as they are, though the node asks for float.
    const DataType first = graph.tensor(node.reads.front()).type;
    const double largest = reads_integers && is_wide_integer(first) && type != DataType::Int64
                               ? format_of(first).largest
                               : infinity;
    return {is_floating(type) || reads_integers ? type : DataType::Float,
            settings.has_exact_sums() || reads_integers, largest, shortcuts_of(graph, node, settings)};
}

Evaluation::Evaluation(const Operands& source, const Node& computed, const Settings& options, TileSink sink,
                       Choose choose)
    : operands(source),
      node(computed),
      settings(options),
      arithmetic(arithmetic_of(source.graph(), computed, options)),
      sink_(std::move(sink)),
      choose_(std::move(choose)) {}

const Repeats* Evaluation::repeats() const {
    const Repeats* all = settings.repeats;
    return all != nullptr && !all->empty() && node.writes_to(all->front().result) ? all : nullptr;
}

std::vector<Part> Evaluation::broadcast_parts(const Dims& whole, const Box& tile) const {
    std::vector<Part> parts;
    for (const auto* uids : {&node.reads, &node.writes}) {
        for (const Uid uid : *uids) {
            const auto fits = [](std::int64_t own, std::int64_t extent) { return own == 1 || own == extent; };
            if (std::ranges::equal(with_rank(dims(uid), whole.size()), whole, fits)) {
                parts.push_back({uid, tile.projected(dims(uid))});
            }
        }
    }
    return parts;
}

void Evaluation::for_each_tile(const Grid& grid, const std::function<void(const Box&)>& compute,
                               const PartsOf& parts_of) const {
    if (!is_sampled()) {
        return for_each_task(grid.size(), [&](std::int64_t number) { compute(grid[number]); });
    }
    const Dims whole = grid.span(Box::whole(grid.counts())).dims;
    const PartsOf by_broadcast = [&](const Box& tile) { return broadcast_parts(whole, tile); };
    const std::vector<std::int64_t> chosen = choose_(grid, parts_of ? parts_of : by_broadcast);
    for_each_task(std::ssize(chosen), [&](std::int64_t i) { compute(grid[chosen[i]]); });
}

void Evaluation::multiply(const Matrix<const double>& a, const Matrix<const double>& b,
                          const Matrix<double>& c, Update update) const {
    settings.multiplier != nullptr ? settings.multiplier->multiply(a, b, c, update) : gemm(a, b, c, update);
}

bool Evaluation::trusts_non_finite() const {
    const auto has_non_finite = [&](Uid uid) {
        return operands.find_value(uid, [](double x) { return !std::isfinite(x); }).has_value();
    };
    const std::lock_guard lock(mutex_);
    if (!trusts_non_finite_) {
        trusts_non_finite_ =
            std::ranges::none_of(node.reads, [&](Uid uid) { return operands.has_unbounded(uid); }) &&
            std::ranges::none_of(doubted_, has_non_finite);
    }
    return *trusts_non_finite_;
}

void Evaluation::write(Uid uid, const Box& box, Array array) const {
    allow_for_storage(array, tensor(uid), arithmetic.shortcuts.truncates,
                      [&] { return trusts_non_finite(); });
    // A sound kernel's own intermediate may have overflowed, or met a pole, so no value is the true one.
    if (array.has_unbounded &&
        std::ranges::any_of(node.reads, [&](Uid read) { return operands.is_computed(read); })) {
        for (std::int64_t i = 0; i < array.size(); ++i) {
            if (array.errors[i] == infinity) {
                set_element(array, i, unknown);
            }
        }
    }
    sink_(uid, box, array);
}

void Evaluation::write_list(op::Port port, std::int64_t first, std::span<const Bounded> list) const {
    if (!port) {
        return;
    }
    for (const Box& box : boxes_of(dims(*port), {first, first + std::ssize(list)})) {
        Array array = Array::allocate(box.dims, packed_strides(box.dims));
        for (std::int64_t i = 0; i < array.size(); ++i) {
            set_element(array, i, list[i]);
        }
        list = list.subspan(array.size());
        write(*port, box, std::move(array));
    }
}

}  // namespace claimgate::numerics
