#include <cfloat>
#include <numeric>

#include "bugs.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::bench {
namespace {

using enum DataType;
using Reduce = std::function<double(const Run&, const Numbers& terms)>;

double total(const Numbers& terms) {
    return std::accumulate(terms.begin(), terms.end(), 0.0);
}

// Reduces each run of the input's elements that gives one output: a row, or a plane that one window covers.
std::function<void(const Run&)> by_rows(Reduce reduce) {
    return [reduce = std::move(reduce)](const Run& run) {
        const Numbers in = run.read(0);
        const std::int64_t length = std::ssize(in) / product(run.dims(1));
        Numbers out;
        for (auto row = in.begin(); row != in.end(); row += length) {
            out.push_back(reduce(run, {row, row + length}));
        }
        run.write(1, out);
    };
}

Numbers multiply(const Run& run, const Numbers& b, const Reduce& reduce) {
    const Numbers a = run.read(0);
    const std::int64_t depth = run.dims(1)[0];
    const std::int64_t columns = run.dims(1)[1];
    Numbers c;
    for (std::int64_t at = 0; at < product(run.dims(2)); ++at) {
        Numbers terms;
        for (std::int64_t k = 0; k < depth; ++k) {
            terms.push_back(a[at / columns * depth + k] * b[k * columns + at % columns]);
        }
        c.push_back(reduce(run, terms));
    }
    return c;
}

std::function<void(const Run&)> by_products(Reduce reduce) {
    return [reduce = std::move(reduce)](const Run& run) { run.write(2, multiply(run, run.read(1), reduce)); };
}

double plain_sum(const Run& /*run*/, const Numbers& terms) {
    return total(terms);
}

std::vector<Graph> matmuls(const std::vector<DataType>& types, DataType compute_type) {
    return {retyped(plain::matmul(Float, {2, 4}, {4, 3}), types, compute_type),
            retyped(plain::matmul(Float, {9, 128}, {128, 7}), types, compute_type)};
}

double in_saturating_pairs(const Run& run, const Numbers& terms) {
    double sum = 0;
    for (std::size_t i = 0; i < terms.size(); i += 2) {
        sum += run.has_bug ? std::clamp(terms[i] + terms[i + 1], -32768.0, 32767.0) : terms[i] + terms[i + 1];
    }
    return sum;
}

double in_splits(const Run& run, const Numbers& terms) {
    constexpr std::ptrdiff_t split = 2;
    double sum = 0;
    for (auto first = terms.begin(); first != terms.end(); first += split) {
        const double part = total({first, first + split});
        sum = run.has_bug ? as_bfloat16(sum + as_bfloat16(part)) : sum + part;
    }
    return sum;
}

void adding_to_the_output(const Run& run) {
    Numbers c = multiply(run, run.read(1), plain_sum);
    if (run.has_bug) {
        std::ranges::transform(c, run.read(2), c.begin(), std::plus{});
    }
    run.write(2, c);
}

// The gradient of a one-channel, one-row convolution with one tap and a stride of 2.
void strided_gradient(const Run& run) {
    const Numbers dy = run.read(2);
    Numbers dx = run.has_bug ? run.read(0) : Numbers(product(run.dims(0)));
    for (std::size_t i = 0; i < dy.size(); ++i) {
        dx[2 * i] = dy[i] * run.read(1).front();
    }
    run.write(0, dx);
}

// Windows of 2 by 2, with one cell of padding after each axis, which counts.
void average_with_padding_after(const Run& run) {
    const Numbers x = run.read(0);
    const std::int64_t side = run.dims(0)[2];
    Numbers y;
    for (std::int64_t at = 0; at < side * side; ++at) {
        Numbers taps;
        for (std::int64_t tap = 0; tap < 4; ++tap) {
            if (at / side + tap / 2 < side && at % side + tap % 2 < side) {
                taps.push_back(x[at + tap / 2 * side + tap % 2]);
            }
        }
        y.push_back(total(taps) / (run.has_bug ? static_cast<double>(taps.size()) : 4));
    }
    run.write(1, y);
}

std::vector<Bug> bugs_in_reductions() {
    using enum op::Reduction::Mode;
    using enum op::Resample::Mode;
    const auto rows = [](DataType type, op::Reduction::Mode mode) {
        return std::vector{plain::reduction(type, mode, {2, 8}, {2, 1}),
                           plain::reduction(type, mode, {5, 500}, {5, 1})};
    };
    std::vector<Bug> bugs;
    bugs.push_back(
        {"int32 summed in float",
         std::vector{retyped(rows(Int32, Add)[0], {}, Int32), retyped(rows(Int32, Add)[1], {}, Int32)},
         by_rows([](const Run& run, const Numbers& terms) {
             return run.has_bug ? as_float(total(terms)) : total(terms);
         })});
    bugs.push_back(
        {"a mean's sum stored in half", rows(Half, Avg), by_rows([](const Run& run, const Numbers& terms) {
             return (run.has_bug ? as_half(total(terms)) : total(terms)) / static_cast<double>(terms.size());
         })});
    bugs.push_back({"a 1-norm of one element keeps its sign",
                    std::vector{plain::reduction(Float, Norm1, {1, 1}, {1, 1})},
                    by_rows([](const Run& run, const Numbers& terms) {
                        return run.has_bug ? terms[0] : std::abs(terms[0]);
                    })});
    bugs.push_back(
        {"a 2-norm's squares overflow", rows(Float, Norm2), by_rows([](const Run& run, const Numbers& terms) {
             const double squares = std::inner_product(terms.begin(), terms.end(), terms.begin(), 0.0);
             return std::sqrt(run.has_bug ? as_float(squares) : squares);
         }),
         "it takes values past 1e19, where nearly every library's own formula overflows"});
    bugs.push_back({"a maximum starts at FLT_MIN",
                    std::vector{plain::pooling(Float, MaxPool, {1, 2, 3, 3}, {3, 3}),
                                plain::pooling(Float, MaxPool, {2, 8, 7, 7}, {7, 7})},
                    by_rows([](const Run& run, const Numbers& terms) {
                        return std::max<double>(std::ranges::max(terms), run.has_bug ? FLT_MIN : -FLT_MAX);
                    })});
    bugs.push_back({"an average's divisor takes the wrong padding",
                    std::vector{plain::pooling(Float, AvgIncludePadding, {1, 1, 4, 4}, {2, 2}, {0, 1})},
                    average_with_padding_after});
    return bugs;
}

}  // namespace

std::vector<Bug> bugs_in_sums() {
    std::vector<Bug> bugs = bugs_in_reductions();
    bugs.push_back({"pairs of int8 products saturate", matmuls({UInt8, Int8, Int32}, Int32),
                    by_products(in_saturating_pairs)});
    bugs.push_back({"an int8 result wraps", matmuls({Int8, Int8, Int8}, Int32),
                    by_products([](const Run& run, const Numbers& terms) {
                        return run.has_bug ? static_cast<double>(
                                                 static_cast<std::int8_t>(static_cast<int>(total(terms))))
                                           : total(terms);
                    })});
    bugs.push_back({"split sums are joined in bfloat16", matmuls({BFloat16, BFloat16, BFloat16}, Float),
                    by_products(in_splits)});
    bugs.push_back({"weights are packed once", matmuls({}, Float), [](const Run& run) {
                        run.write(2, multiply(run,
                                              run.has_bug ? run.kept.try_emplace(1, run.read(1)).first->second
                                                          : run.read(1),
                                              plain_sum));
                    }});
    bugs.push_back({"sums are added to an output that was not cleared",
                    std::vector{matmuls({}, Float)[0], matmuls({Int8, Int8, Int32}, Int32)[0]},
                    adding_to_the_output});
    bugs.push_back({"a gradient that no window covers is not written",
                    std::vector{plain::convolution(Float, op::Convolution::Direction::Data, {1, 1, 1, 6},
                                                   {1, 1, 1, 1}, {.stride = 2})},
                    strided_gradient});
    return bugs;
}

}  // namespace claimgate::bench
