#include "numerics/reference/ops/normalizer.hpp"

#include "graph/shape_rules.hpp"
#include "tensor/layout.hpp"

namespace claimgate::numerics {
namespace {

using List = std::vector<Bounded>;

constexpr double one_pass_allowance = 0x1p-13;  // Of the variance.

// Numbers that lie close together have deviations that do not.
Distribution squared_deviations(const Distribution& of_x) {
    Distribution squares = of_x.squared();
    return {.repeats = squares.repeats, .spread = std::max(squares.spread, of_x.repeats < 1 ? 0.5 : 0)};
}

Bounded normalized(const Bounded& x, const Statistics& statistics, std::int64_t row) {
    return (x - statistics.mean[row]) * statistics.inverse_deviation[row];
}

// Adds term(row, column) over each row of a slice.
void add_rows(const Slice& slice, List& totals, const auto& term) {
    for (std::int64_t row = 0; row < slice.rows.size(); ++row) {
        Bounded total = totals[row];
        for (std::int64_t column = 0; column < slice.columns.size(); ++column) {
            total += term(row, column);
        }
        totals[row] = total;
    }
}

Array each_element(const Slice& slice, const auto& formula) {
    Array array = slice.allocate();
    for (std::int64_t row = 0; row < slice.rows.size(); ++row) {
        for (std::int64_t column = 0; column < slice.columns.size(); ++column) {
            set_element(array, slice.at(row, column), formula(row, column));
        }
    }
    return array;
}

}  // namespace

NormForm NormForm::by_channel(const Dims& x) {
    return {per_channel(x), product(x) / x[1], true, true};
}

NormForm NormForm::by_last_axes(const Dims& x, std::int64_t axes, bool is_centred) {
    const RowsAndColumns split = split_at_last_axes(x, axes);
    return {split.rows, product(split.columns), false, is_centred};
}

Normalizer::Normalizer(const Evaluation& evaluation, Uid x, NormForm form)
    : evaluation_(evaluation),
      arithmetic_(evaluation.arithmetic),
      x_(x),
      form_(std::move(form)),
      matrix_(evaluation.tensor(x), form_.row_dims),
      of_x_(evaluation.distribution(x)),
      // Llama's RMSNorm goes back to the type of x, even under a float scale that widens the result.
      step_roundoff_(std::max(arithmetic_.step_roundoff(),
                              form_.is_centred ? 0 : arithmetic_.step_roundoff(evaluation.tensor(x).type))) {}

void Normalizer::for_each_tile(const std::function<void(const Box&, Range)>& compute) const {
    evaluation_.for_each_tile(matrix_.tiles(),
                              [&](const Box& tile) { compute(tile, matrix_.rows_of(tile)); });
}

Bounded Normalizer::inverse_deviation(const Bounded& variance, double may_fall_by,
                                      const Bounded& epsilon) const {
    const Bounded sum = arithmetic_.rounded(variance + epsilon, 2);
    const auto inverse_root = [](double x) { return 1 / std::sqrt(x); };
    const double value = inverse_root(sum.value);
    const double above = inverse_root(sum.value - (sum.error - variance.error) - may_fall_by) - value;
    const double below = value - inverse_root(sum.value + sum.error);
    const bool is_unbounded = std::isnan(above) && !std::isnan(value);
    return arithmetic_.rounded({value, is_unbounded ? infinity : std::max(above, below)}, 4);
}

Statistics Normalizer::measure(const Box& tile, const Bounded& epsilon) const {
    const Summation sum = arithmetic_.summation(form_.columns, of_x_);
    const Summation sum_of_squares =
        arithmetic_.summation(form_.columns, form_.is_centred ? squared_deviations(of_x_) : of_x_.squared());
    const std::int64_t rows = matrix_.rows_of(tile).size();
    Statistics statistics{List(rows), List(rows), List(rows)};
    if (form_.is_centred) {
        matrix_.for_each_slice(tile, [&](const Slice& slice) {
            const Array x = slice.read(evaluation_, x_);
            add_rows(slice, statistics.mean, [&](std::int64_t row, std::int64_t column) {
                return element(x, slice.at(row, column));
            });
        });
        for (Bounded& total : statistics.mean) {
            total = arithmetic_.rounded(sum(total) / form_.count(), 2);
        }
    }
    List squares(rows);
    matrix_.for_each_slice(tile, [&](const Slice& slice) {
        const Array x = slice.read(evaluation_, x_);
        add_rows(slice, squares, [&](std::int64_t row, std::int64_t column) {
            const std::int64_t at = slice.at(row, column);
            const Bounded deviation{x.values[at] - statistics.mean[row].value, x.error(at)};
            return deviation * deviation;
        });
    });
    for (std::int64_t row = 0; row < rows; ++row) {
        const Bounded& mean = statistics.mean[row];
        Bounded variance = arithmetic_.rounded(sum_of_squares(squares[row]) / form_.count(), 6);
        // A running mean, as in Welford's algorithm, is this far off, and each deviation with it.
        const double drift = (sum.roundings + 2) * arithmetic_.roundoff() * std::abs(mean.value);
        const double from_drift = 2 * drift * std::sqrt(variance.value);
        // A mean of squares less a squared mean passes only while it loses next to nothing.
        const double in_one_pass =
            std::min(3 * drift * std::abs(mean.value), one_pass_allowance * (variance.value + epsilon.value));
        const double may_fall_by = variance.error + std::min(from_drift, variance.value / 2) + in_one_pass;
        // Deviations from a mean that is off can only have a larger square.
        variance.error += from_drift + in_one_pass + mean.error * mean.error;
        statistics.variance[row] = variance;
        statistics.inverse_deviation[row] =
            inverse_deviation(variance, std::min(may_fall_by, variance.value + in_one_pass), epsilon);
    }
    return statistics;
}

Normalizer::StatisticsOf Normalizer::measure_all(const Bounded& epsilon) const {
    Statistics all{.mean = List(matrix_.row_count()), .inverse_deviation = List(matrix_.row_count())};
    for_each_task(matrix_.tiles().size(), [&](std::int64_t number) {
        const Box tile = matrix_.tiles()[number];
        const Statistics some = measure(tile, epsilon);
        std::ranges::copy(some.mean, &all.mean[matrix_.rows_of(tile).first]);
        std::ranges::copy(some.inverse_deviation, &all.inverse_deviation[matrix_.rows_of(tile).first]);
    });
    return [all = std::move(all)](Range rows) {
        const auto part = [&](const List& list) {
            return List(list.begin() + rows.first, list.begin() + rows.end);
        };
        return Statistics{.mean = part(all.mean), .inverse_deviation = part(all.inverse_deviation)};
    };
}

Normalizer::StatisticsOf Normalizer::saved(op::Port mean, Uid inverse_deviation) const {
    return [&operands = evaluation_.operands, mean, inverse_deviation](Range rows) {
        return Statistics{.mean = mean ? operands.read_list(*mean, rows) : List(rows.size()),
                          .inverse_deviation = operands.read_list(inverse_deviation, rows)};
    };
}

List Normalizer::parameters(op::Port port, const Slice& slice) const {
    const Range entries = form_.scales_rows ? slice.rows : slice.columns;
    return port ? evaluation_.operands.read_list(*port, entries) : List(entries.size());
}

void Normalizer::forward(const Box& tile, const Statistics& statistics, Uid scale, op::Port bias,
                         Uid y) const {
    matrix_.for_each_slice(tile, [&](const Slice& slice) {
        const Array x = slice.read(evaluation_, x_);
        const List scales = parameters(scale, slice);
        const List biases = parameters(bias, slice);
        // A kernel may fold known statistics into the sum that gives x, and start it from the shift.
        const bool is_folded = statistics.variance.empty();
        const double roundings = 6 + (is_folded ? x.sum_roundings : 0);
        const auto formula = [&](std::int64_t row, std::int64_t column) {
            const Bounded scaled = normalized(element(x, slice.at(row, column)), statistics, row) *
                                   scales[parameter(row, column)];
            Bounded result = scaled + biases[parameter(row, column)];
            if (step_roundoff_ > 0) {
                // It may store the normalised x, and its product with the scale; or the folded constants.
                const double steps = std::abs(scaled.value) * (bias ? 2 : 1);
                result.error += step_roundoff_ * (is_folded ? std::max(steps, result.magnitude) : steps);
            }
            return arithmetic_.rounded(result, roundings);
        };
        evaluation_.write(y, slice.box, each_element(slice, formula));
    });
}

void Normalizer::backward(const StatisticsOf& statistics_of, const NormGradients& ports) const {
    const Distribution of_dy = evaluation_.distribution(ports.dy);
    for_each_tile(
        [&](const Box& tile, Range rows) { differentiate_rows(tile, statistics_of(rows), ports, of_dy); });
    if (!form_.scales_rows) {
        sum_columns(statistics_of, ports, of_dy);
    }
}

void Normalizer::differentiate_rows(const Box& tile, const Statistics& statistics, const NormGradients& ports,
                                    const Distribution& of_dy) const {
    const double stored = stored_product_roundoff(ports);
    // Calls `visit` with a slice, its scales, and functions that give an element of x and its gradient.
    const auto for_each_slice = [&](const auto& visit) {
        matrix_.for_each_slice(tile, [&](const Slice& slice) {
            const Array x = slice.read(evaluation_, x_);
            const Array dy = slice.read(evaluation_, ports.dy);
            const List scales = parameters(ports.scale, slice);
            const auto x_at = [&](std::int64_t row, std::int64_t column) {
                return element(x, slice.at(row, column));
            };
            // A scale that is the same along the row stays out of its sums.
            const auto gradient = [&](std::int64_t row, std::int64_t column) {
                const Bounded incoming = element(dy, slice.at(row, column));
                Bounded product = form_.scales_rows ? incoming : incoming * scales[column];
                product.error += stored > 0 ? stored * product.magnitude : 0;
                return product;
            };
            visit(slice, scales, x_at, gradient);
        });
    };
    const Range rows = matrix_.rows_of(tile);
    List shifts(rows.size());
    List projections(rows.size());
    for_each_slice([&](const Slice& slice, const List& /*scales*/, const auto& x, const auto& gradient) {
        add_rows(slice, shifts, gradient);
        add_rows(slice, projections, [&](std::int64_t row, std::int64_t column) {
            return gradient(row, column) * x(row, column);
        });
    });
    const Summation sum = arithmetic_.summation(form_.columns, of_dy);
    const Summation sum_of_products = arithmetic_.summation(form_.columns, of_dy.times(of_x_));
    for (std::int64_t row = 0; row < rows.size(); ++row) {
        // The statistics are factored out, because their errors are the same in every term.
        Bounded centred = projections[row] - statistics.mean[row] * shifts[row];
        centred.error += 3 * arithmetic_.roundoff() * centred.magnitude;
        projections[row] =
            arithmetic_.rounded(sum_of_products(centred) * statistics.inverse_deviation[row], 1);
        shifts[row] = form_.is_centred ? sum(shifts[row]) : Bounded{};
    }
    for_each_slice([&](const Slice& slice, const List& scales, const auto& x, const auto& gradient) {
        const auto formula = [&](std::int64_t row, std::int64_t column) {
            const Bounded& inverse = statistics.inverse_deviation[row];
            const Bounded correction =
                (shifts[row] + normalized(x(row, column), statistics, row) * projections[row]) /
                form_.count();
            return arithmetic_.rounded(
                (gradient(row, column) - correction) * (form_.scales_rows ? inverse * scales[row] : inverse),
                10);
        };
        evaluation_.write(ports.dx, slice.box, each_element(slice, formula));
    });
    if (form_.scales_rows) {
        evaluation_.write_list(ports.dscale, rows.first, projections);
        evaluation_.write_list(ports.dbias, rows.first, shifts);
    }
}

// In the transposed matrix, each row has one scale, and each column its own statistics.
void Normalizer::sum_columns(const StatisticsOf& statistics_of, const NormGradients& ports,
                             const Distribution& of_dy) const {
    const RowTiles transposed(evaluation_.tensor(x_), matrix_.column_dims());
    evaluation_.for_each_tile(transposed.tiles(), [&](const Box& tile) {
        const Range entries = transposed.rows_of(tile);
        List dscale(entries.size());
        List dbias(entries.size());
        transposed.for_each_slice(tile, [&](const Slice& slice) {
            const Array x = slice.read(evaluation_, x_);
            const Array dy = slice.read(evaluation_, ports.dy);
            const Statistics statistics = statistics_of(slice.columns);
            const auto incoming = [&](std::int64_t entry, std::int64_t row) {
                return element(dy, slice.at(entry, row));
            };
            add_rows(slice, dbias, incoming);
            add_rows(slice, dscale, [&](std::int64_t entry, std::int64_t row) {
                return arithmetic_.rounded(
                    incoming(entry, row) * normalized(element(x, slice.at(entry, row)), statistics, row), 3);
            });
        });
        Summation of_products = arithmetic_.summation(matrix_.row_count(), of_dy.times(of_x_));
        of_products.noise = 2 * stored_product_roundoff(ports);
        std::ranges::transform(dscale, dscale.begin(), of_products);
        std::ranges::transform(dbias, dbias.begin(), arithmetic_.summation(matrix_.row_count(), of_dy));
        evaluation_.write_list(ports.dscale, entries.first, dscale);
        evaluation_.write_list(ports.dbias, entries.first, dbias);
    });
}

}  // namespace claimgate::numerics
