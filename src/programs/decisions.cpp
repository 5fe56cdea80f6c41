#include "programs/decisions.hpp"

#include <numeric>

#include "programs/noise.hpp"
#include "tensor/number_format.hpp"
#include "tensor/random.hpp"

namespace claimgate::programs {
namespace {

// Shows each line along that axis as the places of its elements, in rising order.
void for_each_ranking(const Buffer<double>& numbers, const Dims& dims, std::int64_t ranked_axis,
                      const std::function<void(const Dims& line)>& visit) {
    if (numbers.empty() || dims.empty()) {
        return;
    }
    const std::int64_t axis = (ranked_axis + std::ssize(dims)) % std::ssize(dims);
    const std::int64_t step = packed_strides(dims).at(axis);
    Dims line(dims[axis]);
    for (std::int64_t number = 0; number < std::ssize(numbers) / dims[axis]; ++number) {
        for (std::int64_t i = 0; i < dims[axis]; ++i) {
            line[i] = (number / step * dims[axis] + i) * step + number % step;
        }
        std::ranges::sort(line, {},
                          [&](std::int64_t at) { return std::isnan(numbers[at]) ? infinity : numbers[at]; });
        visit(line);
    }
}

// Whether each element goes up in the first run. Where an op orders them, neighbours in rank go opposite
// ways.
std::vector<bool> directions_of(const Buffer<double>& numbers, const Dims& dims, const Decision& decision) {
    std::vector<bool> goes_up(numbers.size());
    if (decision.ranked_axis) {
        for_each_ranking(numbers, dims, *decision.ranked_axis, [&](const Dims& line) {
            for (std::size_t rank = 0; rank < line.size(); ++rank) {
                goes_up[line[rank]] = rank % 2 == 0;
            }
        });
        return goes_up;
    }
    for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
        goes_up[i] = decision.compares || Random(0).below(2, i) == 1;
    }
    return goes_up;
}

}  // namespace

void break_ties(Value& operand, const Decision& decision) {
    if (!decision.leaves_ties_open || !operand.exact().is_real()) {
        return;
    }
    const Buffer<double> exact = operand.exact().numbers();
    std::array runs{operand.noisy()[2].numbers(), operand.noisy()[3].numbers()};
    bool has_ties = false;
    for_each_ranking(exact, operand.exact().dims, decision.ranked_axis.value(), [&](const Dims& line) {
        for (auto first = line.begin(), end = first; first != line.end(); first = end) {
            const double value = exact[*first];
            end = std::find_if(first + 1, line.end(), [&](std::int64_t at) { return exact[at] != value; });
            const double step = std::isfinite(value) ? std::max(std::abs(value), 0x1p-900) * 0x1p-50 : 0;
            for (std::int64_t i = 0, count = end - first; count > 1 && i < count; ++i) {
                runs[0][first[i]] = value + step * static_cast<double>(i);
                runs[1][first[i]] = value + step * static_cast<double>((i + 1) % count);
                has_ties = true;
            }
        }
    });
    for (std::size_t run = 0; has_ties && run < runs.size(); ++run) {
        operand.noisy()[2 + run] = operand.exact().with_numbers(runs[run]);
    }
}

bool decides(const Decision& decision, std::span<const Value> results) {
    const auto is_discrete = [](const Value& result) {
        return !result.exact().is_real() && !result.exact().is_opaque;
    };
    return !decision.is_certain &&
           (decision.rounds || decision.jumps || std::ranges::any_of(results, is_discrete));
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
