#include "programs/noise.hpp"

#include <algorithm>

#include "tensor/layout.hpp"
#include "tensor/number_format.hpp"
#include "tensor/random.hpp"

namespace claimgate::programs {
namespace {

// An element with no bound has either come near the end of its type, or could be anything.
double with_no_bound(double number, const NumberFormat& format, bool overflows) {
    if (!(std::abs(number) > format.largest / 2)) {
        return std::numeric_limits<double>::quiet_NaN();
    }
    return overflows ? std::copysign(infinity, number) : number;
}

struct Mean {
    double sum = 0;
    double count = 0;

    void add(double square) {
        if (square < infinity) {
            sum += square;
            ++count;
        }
    }
    double get() const { return count > 0 ? sum / count : 0; }
};

// Errors often go by row and by channel. This raises each square to what those of its own suggest.
void pool_along_axes(const Dims& dims, const Buffer<double>& squares, Buffer<double>& pooled) {
    Mean whole;
    std::ranges::for_each(squares, [&](double square) { whole.add(square); });
    if (whole.sum == 0) {
        return;
    }
    std::vector<double> product_of_means(squares.size(), whole.get());
    const Dims strides = packed_strides(dims);
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        const auto for_each_element = [&](const auto& visit) {
            for (std::int64_t at = 0; dims[axis] > 1 && at < std::ssize(squares);) {
                for (std::int64_t index = 0; index < dims[axis]; ++index) {
                    for (const std::int64_t end = at + strides[axis]; at < end; ++at) {
                        visit(at, index);
                    }
                }
            }
        };
        std::vector<Mean> slices(dims[axis]);
        for_each_element([&](std::int64_t at, std::int64_t index) { slices[index].add(squares[at]); });
        std::vector<double> factors(slices.size());
        std::ranges::transform(slices, factors.begin(),
                               [&](const Mean& slice) { return slice.get() / whole.get(); });
        for_each_element(
            [&](std::int64_t at, std::int64_t index) { product_of_means[at] *= factors[index]; });
    }
    std::ranges::transform(pooled, product_of_means, pooled.begin(),
                           [](double a, double b) { return std::max(a, b); });
}

// The same, by the elements of about its own size. A zero counts among the smallest others, since a ReLU may
// have made it of one.
void pool_by_size(const Buffer<double>& exact, const Buffer<double>& squares, Buffer<double>& pooled) {
    constexpr double group_size = 32;
    constexpr int bits_of_a_class = 11;  // A float's exponent, and three more.
    const auto class_of = [](double number) {
        return std::bit_cast<std::uint32_t>(std::abs(static_cast<float>(number))) >> (31 - bits_of_a_class);
    };
    std::vector<Mean> classes(1 << bits_of_a_class);
    for (std::int64_t i = 0; i < std::ssize(exact); ++i) {
        classes[class_of(exact[i])].add(exact[i] != 0 ? squares[i] : infinity);
    }
    std::vector<double> means(classes.size());
    Mean group;
    for (std::size_t first = 0, next = 0; next < classes.size(); ++next) {
        group = {group.sum + classes[next].sum, group.count + classes[next].count};
        if (group.count >= group_size || next + 1 == classes.size()) {
            std::fill_n(&means[first], next + 1 - first, std::exchange(group, {}).get());
            first = next + 1;
        }
    }
    for (std::int64_t i = 0; i < std::ssize(exact); ++i) {
        pooled[i] = std::max(pooled[i], means[class_of(exact[i])]);
    }
}

}  // namespace

void add_noise(Value& value, const Buffer<double>& errors, std::uint64_t seed, bool moves_equals_alike) {
    if (std::ranges::all_of(errors, [](double error) { return error == 0; })) {
        return;
    }
    const Buffer<double> exact = value.exact().numbers();
    const bool is_real = value.exact().is_real();
    const NumberFormat& format = format_of(onnx::data_type_of(value.exact().type));
    for_each_task(noisy_run_count, [&](std::int64_t run) {
        const Random random = Random(seed).branch(run);
        Data& data = value.noisy()[run];
        Buffer<double> numbers = data.numbers();
        for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
            if (!is_real) {  // It lies so near a tie that it may round either way.
                numbers[i] += run % 2 == 0 ? std::min(errors[i], 1.0) : -std::min(errors[i], 1.0);
            } else if (errors[i] < infinity) {
                const std::int64_t position =
                    moves_equals_alike ? std::bit_cast<std::uint32_t>(static_cast<float>(exact[i])) : i;
                numbers[i] += errors[i] * (2 * random.fraction(position) - 1);
            } else {
                numbers[i] = with_no_bound(numbers[i], format, run % 2 == 1);
            }
        }
        data = data.with_numbers(numbers);
    });
}

void add_bias(Value& value, const Buffer<double>& errors) {
    const Buffer<double> own = errors_of_storing(value.exact());
    for_each_task(errors.empty() ? 0 : noisy_run_count, [&](std::int64_t run) {
        Data& data = value.noisy()[run];
        Buffer<double> numbers = data.numbers();
        const double share = run % 2 == 0 ? 0.5 : -0.5;
        for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
            numbers[i] += errors[i] < infinity ? share * std::max(errors[i] - 2 * own[i], 0.0) : 0;
        }
        data = data.with_numbers(numbers);
    });
}

Buffer<double> errors_of_storing(const Data& data, std::optional<DataType> type) {
    Buffer<double> errors = data.numbers();
    const NumberFormat& format = format_of(type.value_or(onnx::data_type_of(data.type)));
    for (double& number : errors) {
        number = data.is_real() && number != 0 && std::isfinite(number) ? format.half_spacing(number) : 0;
    }
    return errors;
}

// Four samples say little of one element, so each also takes what its kin say.
Buffer<double> deviations_of(const Value& value) {
    const Buffer<double> exact = value.exact().numbers();
    Buffer<double> squares(std::ssize(exact));
    std::ranges::fill(squares, 0);
    for (const Data& run : value.noisy()) {
        const Buffer<double> numbers = run.numbers();
        for (std::int64_t i = 0; i < std::ssize(exact); ++i) {
            const double error = numbers[i] - exact[i];
            squares[i] += std::isfinite(error) ? error * error / noisy_run_count : infinity;
        }
    }
    Buffer<double> pooled(std::ssize(exact));
    std::ranges::copy(squares, pooled.begin());
    pool_along_axes(value.exact().dims, squares, pooled);
    pool_by_size(exact, squares, pooled);
    std::ranges::transform(pooled, pooled.begin(), [](double square) { return std::sqrt(square); });
    return pooled;
}

}  // namespace claimgate::programs
