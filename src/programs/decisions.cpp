#include "programs/decisions.hpp"

#include <numeric>

#include "import/onnx/shaped_model.hpp"
#include "programs/noise.hpp"
#include "tensor/number_format.hpp"
#include "tensor/random.hpp"

namespace claimgate::programs {
namespace {

bool is_any_of(const onnx::Node& node, std::initializer_list<std::string_view> ops) {
    return std::ranges::count(ops, node.op) > 0;
}

bool rounds_to_whole_reals(const onnx::Node& node) {
    return is_any_of(node, {"Ceil", "Floor", "Round"});
}

bool jumps(const onnx::Node& node) {
    return is_any_of(node, {"Hardmax", "Mod", "Shrink", "Sign", "ThresholdedRelu"});
}

// Whether each element goes up in the first run. Where an op orders them, neighbours in rank go opposite
// ways.
std::vector<bool> directions_of(const Buffer<double>& numbers, const Dims& dims, const onnx::Node& node) {
    std::vector<bool> goes_up(numbers.size());
    if (!is_any_of(node, {"ArgMax", "ArgMin", "Hardmax", "TopK"}) || numbers.empty() || dims.empty()) {
        for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
            goes_up[i] =
                node.op.starts_with("Greater") || node.op.starts_with("Less") || Random(0).below(2, i) == 1;
        }
        return goes_up;
    }
    const std::int64_t given =
        importing::OnnxNode::of(node).integer("axis", node.op.starts_with("Arg") ? 0 : -1);
    const std::int64_t axis = (given + std::ssize(dims)) % std::ssize(dims);
    const std::int64_t step = packed_strides(dims).at(axis);
    std::vector<std::int64_t> line(dims[axis]);
    for (std::int64_t number = 0; number < std::ssize(numbers) / dims[axis]; ++number) {
        for (std::int64_t i = 0; i < dims[axis]; ++i) {
            line[i] = (number / step * dims[axis] + i) * step + number % step;
        }
        std::ranges::sort(line, {},
                          [&](std::int64_t at) { return std::isnan(numbers[at]) ? infinity : numbers[at]; });
        for (std::size_t rank = 0; rank < line.size(); ++rank) {
            goes_up[line[rank]] = rank % 2 == 0;
        }
    }
    return goes_up;
}

}  // namespace

bool decides(const onnx::Node& node, std::span<const Value> results) {
    const auto is_discrete = [](const Value& result) {
        return !result.exact().is_real() && !result.exact().is_opaque;
    };
    return rounds_to_whole_reals(node) || jumps(node) || std::ranges::any_of(results, is_discrete);
}

Value pushed(const Value& operand, const onnx::Node& node, std::size_t place) {
    if (!operand.is_noisy() || !operand.exact().is_real()) {
        return operand;
    }
    const Buffer<double> exact = operand.exact().numbers();
    const Buffer<double> deviations = deviations_of(operand);
    const std::vector<bool> goes_up = directions_of(exact, operand.exact().dims, node);
    Value moved = operand;
    // The other two runs keep their noise.
    for (std::size_t run = 0; run < 2; ++run) {
        Buffer<double> numbers = operand.noisy()[run].numbers();
        for (std::int64_t i = 0; i < std::ssize(exact); ++i) {
            const double reach = allowed_deviations * deviations[i];
            if (reach < infinity) {
                numbers[i] = exact[i] + (goes_up[i] == ((run + place) % 2 == 0) ? reach : -reach);
            }
        }
        moved.noisy()[run] = operand.exact().with_numbers(numbers);
    }
    return moved;
}

void relax(Value& result, const onnx::Node& node) {
    const DataType type = result.exact().stored_type();
    const bool quantises = node.op.ends_with("QuantizeLinear") || node.op.starts_with("Cast");
    const bool counts_steps = rounds_to_whole_reals(node) || (quantises && !is_floating(type));
    if (result.is_unknown || type == DataType::Unset || jumps(node) ||
        !(counts_steps || result.exact().is_real())) {
        return;
    }
    const Buffer<double> exact = result.exact().numbers();
    for (Data& run : result.noisy().first(2)) {
        Buffer<double> numbers = run.numbers();
        for (std::int64_t i = 0; i < std::ssize(exact); ++i) {
            const double usual = (numbers[i] - exact[i]) / allowed_deviations;
            if (usual != 0 && std::isfinite(usual)) {
                numbers[i] =
                    exact[i] +
                    (counts_steps ? std::copysign(std::max(1.0, std::round(std::abs(usual))), usual) : usual);
            }
        }
        run = run.with_numbers(numbers);
    }
}

}  // namespace claimgate::programs
