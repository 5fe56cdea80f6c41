#include "programs/decisions.hpp"

#include <numeric>

#include "programs/noise.hpp"
#include "tensor/number_format.hpp"
#include "tensor/random.hpp"

namespace claimgate::programs {
namespace {

// Whether each element goes up in the first run. Where an op orders them, neighbours in rank go opposite
// ways.
std::vector<bool> directions_of(const Buffer<double>& numbers, const Dims& dims, const Decision& decision) {
    std::vector<bool> goes_up(numbers.size());
    if (!decision.ranked_axis || numbers.empty() || dims.empty()) {
        for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
            goes_up[i] = decision.compares || Random(0).below(2, i) == 1;
        }
        return goes_up;
    }
    const std::int64_t axis = (*decision.ranked_axis + std::ssize(dims)) % std::ssize(dims);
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

bool decides(const Decision& decision, std::span<const Value> results) {
    const auto is_discrete = [](const Value& result) {
        return !result.exact().is_real() && !result.exact().is_opaque;
    };
    return decision.rounds || decision.jumps || std::ranges::any_of(results, is_discrete);
}

Value pushed(const Value& operand, const Decision& decision, std::size_t place) {
    if (!operand.is_noisy() || !operand.exact().is_real() || decision.only_operand.value_or(place) != place) {
        return operand;
    }
    const Buffer<double> exact = operand.exact().numbers();
    const Buffer<double> deviations = deviations_of(operand);
    const std::vector<bool> goes_up = directions_of(exact, operand.exact().dims, decision);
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

void relax(Value& result, const Decision& decision) {
    const DataType type = result.exact().stored_type();
    const bool counts_steps = decision.rounds || (decision.converts && !is_floating(type));
    if (result.is_unknown || type == DataType::Unset || decision.jumps ||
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
