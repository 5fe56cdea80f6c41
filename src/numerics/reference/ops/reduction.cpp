#include "numerics/reference/ops/ops.hpp"
#include "numerics/reference/ops/rows.hpp"
#include "numerics/reference/ops/sums.hpp"

namespace claimgate::numerics {
namespace {

Bounded magnitude_of(const Bounded& x) {
    return {std::abs(x.value), x.error};
}

class Reducer {
    using enum op::Reduction::Mode;

public:
    // One result, while its terms come in.
    struct Partial {
        Bounded total;
        Maximum maximum;
    };

    Reducer(op::Reduction::Mode mode, std::int64_t terms, const Sums& sums, const Arithmetic& arithmetic)
        : mode_(mode),
          terms_(static_cast<double>(terms)),
          arithmetic_(arithmetic),
          summation_(
              sums.summation(terms, mode == Norm2 ? sums.distribution().squared() : sums.distribution())) {}

    Partial start() const { return {Bounded{mode_ == Mul || mode_ == MulNoZeros ? 1.0 : 0.0}}; }

    void add(Partial& partial, const Bounded& x) const {
        switch (mode_) {
        case Add:
        case Avg:
            partial.total += x;
            break;
        case Norm1:
            partial.total += magnitude_of(x);
            break;
        case Norm2:
            partial.total += x * x;
            break;
        case Max:
            return partial.maximum.add(x);
        case Amax:
            return partial.maximum.add(magnitude_of(x));
        case Min:
            return partial.maximum.add(x * -1.0);
        case Mul:
        case MulNoZeros:
            if (mode_ == Mul || !(std::abs(x.value) <= x.error)) {
                partial.total = partial.total * x;
            } else if (x.error > 0) {
                partial.total.error = infinity;  // It may or may not count.
            }
        }
    }

    Bounded finish(const Partial& partial) const {
        switch (mode_) {
        case Add:
        case Norm1:
            return summation_(partial.total);
        case Avg:
            return arithmetic_.rounded(summation_(partial.total) / terms_, 2);
        case Norm2:
            return arithmetic_.rounded(
                monotonic(summation_(partial.total), [](double x) { return std::sqrt(std::max(x, 0.0)); }),
                4);
        case Max:
        case Amax:
            return arithmetic_.rounded_once(partial.maximum.result());
        case Min:
            return arithmetic_.rounded_once(partial.maximum.result()) * -1.0;
        case Mul:
        case MulNoZeros:
            break;
        }
        // Factors near 1 leave low bits that are far from random, so this takes the worst case.
        const double roundings = std::expm1(terms_ * arithmetic_.roundoff()) / arithmetic_.roundoff();
        return arithmetic_.is_exact_integer(partial.total) ? partial.total
                                                           : arithmetic_.rounded(partial.total, roundings);
    }

private:
    op::Reduction::Mode mode_;
    double terms_;
    const Arithmetic& arithmetic_;
    Summation summation_;
};

// Which result an element goes to, and its place among that result's terms.
std::pair<std::int64_t, std::int64_t> group_and_place(std::int64_t index, const Dims& in, const Dims& out) {
    std::int64_t group = 0;
    std::int64_t place = 0;
    std::int64_t groups = 1;
    std::int64_t places = 1;
    for (std::size_t axis = in.size(); axis-- > 0; index /= in[axis]) {
        const bool is_kept = in[axis] == out[axis];
        (is_kept ? group : place) += index % in[axis] * (is_kept ? groups : places);
        (is_kept ? groups : places) *= in[axis];
    }
    return {group, place};
}

}  // namespace

void evaluate(const op::Reduction& reduction, Evaluation& evaluation) {
    const RowTiles matrix(evaluation.tensor(reduction.in), evaluation.dims(reduction.out));
    const Reducer reducer(reduction.mode, matrix.row_length(), Sums(evaluation, reduction.in),
                          evaluation.arithmetic);
    evaluation.for_each_tile(matrix.tiles(), [&](const Box& tile) {
        const Range rows = matrix.rows_of(tile);
        std::vector partials(rows.size(), reducer.start());
        matrix.for_each_slice(tile, [&](const Slice& slice) {
            const Array in = slice.read(evaluation, reduction.in);
            for (std::int64_t row = 0; row < rows.size(); ++row) {
                Reducer::Partial partial = partials[row];
                for (std::int64_t column = 0; column < slice.columns.size(); ++column) {
                    reducer.add(partial, element(in, slice.at(row, column)));
                }
                partials[row] = partial;
            }
        });
        std::vector<Bounded> results(rows.size());
        std::ranges::transform(partials, results.begin(),
                               [&](const auto& each) { return reducer.finish(each); });
        evaluation.write_list(reduction.out, rows.first, results);
    });
}

Traits traits_of(const op::Reduction& reduction, const NodeView& view) {
    using enum op::Reduction::Mode;
    const std::int64_t terms = product(view.dims(reduction.in)) / product(view.dims(reduction.out));
    DefaultFills fills;
    if ((reduction.mode == Mul || reduction.mode == MulNoZeros) && is_floating(view.type(reduction.in))) {
        // A long product of anything further from 1 is zero or infinite.
        const double reach = std::min(0.5, 2 / std::sqrt(static_cast<double>(terms)));
        fills.emplace_back(reduction.in, UniformFill{1 - reach, 1 + reach});
    }
    const bool adds = reduction.mode == Add || reduction.mode == Avg || reduction.mode == Norm1;
    return {Feature(),     fills,
            ForwardPass(), adds ? OnIntegers{true, terms, reduction.in} : OnIntegers(),
            Cost(),        UpstreamTolerance{1e-5, 1e-2, 5e-2}};
}

Stress stress_of(const op::Reduction& reduction, const NodeView& view) {
    using enum op::Reduction::Mode;
    const Dims& in = view.dims(reduction.in);
    const Dims& out = view.dims(reduction.out);
    const std::int64_t terms = product(in) / product(out);
    const auto count = static_cast<double>(terms);
    Stress stress{.operands = {reduction.in}, .pass_through_inputs = {reduction.in}};
    const auto add = [&](std::string_view what, Draw draw) {
        stress.rounds.push_back({Pass::LargeValues, what, {{reduction.in, std::move(draw)}}});
    };
    const auto add_peaks = [&](std::string_view what, double reach, double peak) {
        for (std::int64_t round = 0; round < rounds_for_peaks(product(out), terms); ++round) {
            add(what, [=](const ElementDraw& site) {
                const auto [group, place] = group_and_place(site.index, in, out);
                return place == place_of_peak(round * product(out) + group, terms)
                           ? peak
                           : site.between(-reach, reach);
            });
        }
    };
    const auto room = [&](double wanted, double growth) {
        return fitting_size(view, reduction.in, fitting_size_of_results(view, wanted * growth) / growth);
    };
    if (reduction.mode == Mul || reduction.mode == MulNoZeros) {
        const double reach = std::min(0.5, 2 / std::sqrt(count));
        add("negative factors", uniform(-1 - reach, -1 + reach));
        add("one factor of zero", [=](const ElementDraw& site) {
            return site.index == product(in) - 1 ? 0 : site.between(1 - reach, 1 + reach);
        });
        return {stress.rounds, stress.operands};
    }
    const bool picks = reduction.mode == Max || reduction.mode == Min || reduction.mode == Amax;
    const double growth =
        picks || reduction.mode == Avg ? 1 : (reduction.mode == Norm2 ? std::sqrt(count) : count);
    const double size = room(picks ? larger_than_mask_constants : beyond_half, growth);
    add("large negative values", uniform(-size, -size / 4));
    add("large positive values", uniform(size / 4, size));
    if (picks) {
        add_peaks("the extreme in each place", 1, reduction.mode == Max ? 100 : -100);
    }
    stress.rounds.push_back(tiny_values(view, reduction.in));
    stress.gain = std::sqrt(growth);
    return stress;
}

}  // namespace claimgate::numerics
