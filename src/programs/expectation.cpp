#include "programs/expectation.hpp"

#include <numeric>

#include "numerics/inputs.hpp"
#include "programs/noise.hpp"
#include "tensor/layout.hpp"

namespace claimgate::programs {
namespace {

// Each element's error, in units of its deviation. Zero for one that says nothing.
std::vector<double> excesses(const Buffer<double>& numbers, const Buffer<double>& exact,
                             const Buffer<double>& deviations) {
    std::vector<double> ratios(exact.size());
    for (std::int64_t i = 0; i < std::ssize(exact); ++i) {
        const double ratio = (numbers[i] - exact[i]) / deviations[i];
        ratios[i] = std::isfinite(ratio) ? ratio : 0;
    }
    return ratios;
}

double dot(std::span<const double> a, std::span<const double> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// How much larger than the noisy runs' own a correct engine's errors may be, all taken together. The fewer
// independent errors there are, the more two runs are alike by chance, and the less a sample says.
double limit_for(const std::vector<std::vector<double>>& runs) {
    double squares = 0;
    double likeness = 0;
    double pairs = 0;
    for (std::size_t a = 0; a < runs.size(); ++a) {
        squares += dot(runs[a], runs[a]);
        for (std::size_t b = 0; b < a; ++b, ++pairs) {
            const double cosine =
                dot(runs[a], runs[b]) / std::sqrt(dot(runs[a], runs[a]) * dot(runs[b], runs[b]));
            likeness += std::isfinite(cosine) ? cosine * cosine : 1;
        }
    }
    const double freedom = std::min(pairs / likeness, static_cast<double>(runs.front().size()));
    // This is no less than the root of the F distribution's 99.9th percentile, for that and four times that.
    const double by_chance = 1 + 2.5 / std::sqrt(freedom) + 5.2 / freedom;
    return 2 * by_chance * std::sqrt(squares / static_cast<double>(runs.size()));
}

// Over the elements that have a bound.
double norm_of(const Buffer<double>& deviations, const auto& number_at) {
    double squares = 0;
    for (std::int64_t i = 0; i < std::ssize(deviations); ++i) {
        const double number = deviations[i] < infinity ? number_at(i) : 0;
        squares += std::isfinite(number) ? number * number : 0;
    }
    return std::sqrt(squares);
}

}  // namespace

Expectation::Expectation(const Value& value, const Tensor& output, std::optional<Pass> pass_of_kernel)
    : output_(output), array_(Array::allocate(output.dims, packed_strides(output.dims))) {
    const Data& data = value.exact();
    const bool is_as_bytes = output.type != onnx::data_type_of(data.type);
    if (value.is_unknown || (is_as_bytes && value.is_noisy())) {
        std::ranges::fill(array_.values, std::numeric_limits<double>::quiet_NaN());
        std::ranges::fill(array_.errors, infinity);
        return;
    }
    if (data.is_opaque || (is_as_bytes ? std::ssize(data.bytes) : product(data.dims)) != array_.size()) {
        throw Error(sformat("the reference gives {} for {}, which is {}", describe(data.dims), output.label(),
                            describe(output.dims)));
    }
    if (is_as_bytes) {
        decode(output.type, data.bytes.data(), 1, array_.values);
        std::ranges::fill(array_.errors, 0);
        return;
    }
    array_.values = data.numbers();
    array_.errors = errors_of_storing(data);
    deviations_ = deviations_of(value);
    const Buffer<double>& exact = array_.values;
    const NumberFormat& format = format_of(output.type);
    for (std::int64_t i = 0; i < array_.size(); ++i) {
        // Any kernel may flush a subnormal.
        const double flushed =
            data.is_real() && std::abs(exact[i]) < format.smallest_normal ? std::abs(exact[i]) : 0;
        array_.errors[i] += allowed_deviations * deviations_[i] + flushed;
        if (array_.errors[i] == infinity) {
            array_.values[i] = std::numeric_limits<double>::quiet_NaN();
        }
    }
    if (pass_of_kernel) {
        pin_what_is_certain(value, *pass_of_kernel);
        numerics::exclude_overflowing_elements(output.type, *pass_of_kernel, array_);
    }
    const Data& other = value.runs[run_on_other_inputs];
    const double noise = norm_of(deviations_, [&](std::int64_t i) { return deviations_[i]; });
    if (!other.is(data) && (pass_of_kernel || value.is_noisy())) {
        const Buffer<double> numbers = other.numbers();
        ignores_inputs_ = norm_of(deviations_, [&](std::int64_t i) { return numbers[i] - exact[i]; }) <=
                          allowed_deviations * noise;
        depends_on_inputs_ = !ignores_inputs_;
    }
    if (!value.is_noisy()) {
        return;
    }

    std::vector<std::vector<double>> runs;
    for (const Data& run : value.noisy()) {
        runs.push_back(excesses(run.numbers(), exact, deviations_));
    }
    most_excess_ = limit_for(runs);
    const double size = norm_of(deviations_, [&](std::int64_t i) { return exact[i]; });
    // Such as the gradient of a bias before a norm, which only float64's own rounding keeps from being zero.
    if (constexpr double negligible = 1e-6; pass_of_kernel && size < negligible * noise) {
        std::ranges::replace_if(array_.values, [](double number) { return std::isfinite(number); }, 0);
        most_excess_ = infinity;
    } else if (noise > 0) {
        spread_ = noise / size;
    }
}

void Expectation::pin_what_is_certain(const Value& value, Pass pass) {
    const bool is_index = is_wide_integer(output_.type);
    if (!is_index && std::ranges::count(array_.errors, infinity) == 0) {
        return;
    }
    const Buffer<double> exact = value.exact().numbers();
    std::vector<bool> is_certain(exact.size(), true);
    for (const Data& run : value.noisy()) {
        const Buffer<double> numbers = run.numbers();
        for (std::int64_t i = 0; i < array_.size(); ++i) {
            const bool are_nans = pass == Pass::NonFinite && std::isnan(numbers[i]) && std::isnan(exact[i]);
            is_certain[i] = is_certain[i] && (numbers[i] == exact[i] || are_nans);
        }
    }
    for (std::int64_t i = 0; i < array_.size(); ++i) {
        if (is_index || !std::isfinite(exact[i])) {
            array_.values[i] = is_certain[i] ? exact[i] : std::numeric_limits<double>::quiet_NaN();
            array_.errors[i] = is_certain[i] ? 0 : infinity;
            deviations_[i] = is_index ? array_.errors[i] : infinity;
        }
    }
}

std::optional<numerics::Mismatch> Expectation::judge_together(std::span<const std::byte> actual) const {
    if (!(most_excess_ < infinity) || most_excess_ == 0) {
        return std::nullopt;
    }
    const Array given = to_array(output_, actual, Box::whole(output_.dims), array_.strides);
    std::vector<double> ratios = excesses(given.values, array_.values, deviations_);
    // What storing the output loses is in its bound, but need not be in the noise.
    for (std::int64_t i = 0; i < array_.size(); ++i) {
        ratios[i] *= array_.errors[i] < infinity && ratios[i] != 0
                         ? allowed_deviations * deviations_[i] / array_.errors[i]
                         : 0;
    }
    const double excess = std::sqrt(dot(ratios, ratios));
    if (excess <= most_excess_) {
        return std::nullopt;
    }
    const std::int64_t worst =
        std::ranges::max_element(ratios, {}, [](double x) { return std::abs(x); }) - ratios.begin();
    const double relative =
        norm_of(deviations_, [&](std::int64_t i) { return given.values[i] - array_.values[i]; }) /
        norm_of(deviations_, [&](std::int64_t i) { return array_.values[i]; });
    double outwards = 0;
    for (std::int64_t i = 0; i < array_.size(); ++i) {
        outwards += array_.values[i] < 0 ? -ratios[i] : ratios[i];
    }
    return numerics::Mismatch{.uid = output_.uid,
                              .type = output_.type,
                              .tensor = output_.label(),
                              .index = index_at(worst, output_.dims, array_.strides),
                              .expected = array_.values[worst],
                              .actual = given.values[worst],
                              .allowed = relative * most_excess_ / excess,
                              .rms = relative,
                              // By chance, that sum is about as large as the excess.
                              .is_toward_zero = outwards < -3 * excess};
}

std::string Expectation::weakness() const {
    constexpr double widest_bound = 0.1;
    if (allowed_deviations * spread_ > widest_bound) {
        return sformat("the bound of {} is over a tenth of its size", output_.label());
    }
    return ignores_inputs_ ? sformat("{} hardly depends on the inputs", output_.label()) : "";
}

}  // namespace claimgate::programs
