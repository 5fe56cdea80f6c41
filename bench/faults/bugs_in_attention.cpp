#include <numeric>

#include "bugs.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::bench {
namespace {

using enum DataType;

// Turns a row of scores, in which a masked one is minus infinity, into probabilities. Gives their stats.
using Normalize = double (*)(Numbers& row);

double shifted_by(double shift, Numbers& row) {
    std::ranges::transform(row, row.begin(), [&](double score) { return as_float(std::exp(score - shift)); });
    const double sum = as_float(std::accumulate(row.begin(), row.end(), 0.0));
    std::ranges::transform(row, row.begin(), [&](double term) { return term / sum; });
    return shift + std::log(sum);
}

double soundly(Numbers& row) {
    return shifted_by(std::ranges::max(row), row);
}

double with_finite_mask(Numbers& row) {
    std::ranges::replace(row, -infinity, -10'000.0);
    return soundly(row);
}

// A block of keys at a time. `threshold` is how far the maximum must rise for the earlier terms to be
// rescaled.
double online(Numbers& row, double threshold) {
    constexpr std::int64_t block = 4;
    double top = -infinity;
    for (auto first = row.begin(); first != row.end(); first += block) {
        const double next = std::max(top, *std::max_element(first, first + block));
        const double factor = next - top <= threshold ? 1 : std::exp(top - next);
        std::for_each(row.begin(), first, [&](double& term) { term *= factor; });
        std::for_each(first, first + block, [&](double& score) { score = std::exp(score - next); });
        top = next;
    }
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    std::ranges::transform(row, row.begin(), [&](double term) { return term / sum; });
    return top + std::log(sum);
}

std::function<void(const Run&)> softmax(Normalize buggy, void (*store)(const Run&, Numbers) = nullptr) {
    return [=](const Run& run) {
        const std::int64_t length = run.dims(0).back();
        Numbers all = run.read(0);
        Numbers stats;
        for (auto first = all.begin(); first != all.end(); first += length) {
            Numbers row(first, first + length);
            stats.push_back((run.has_bug ? buggy : soundly)(row));
            std::ranges::copy(row, first);
        }
        run.has_bug&& store != nullptr ? store(run, all) : run.write(1, all);
        run.write(2, stats);
    };
}

void store_with_beta_of_zero(const Run& run, Numbers result) {
    std::ranges::transform(result, run.read(1), result.begin(),
                           [](double fresh, double old) { return fresh + 0 * old; });
    run.write(1, result);
}

void store_without_gaps(const Run& run, Numbers result) {
    encode(Float, std::span(result), run.outputs.at(1).data(), 1);
}

// One head.
std::function<void(const Run&)> attention(Normalize buggy, double (*buggy_product)(double) = as_float) {
    return [=](const Run& run) {
        const op::Band band = std::get<op::Sdpa>(run.graph.nodes.front().op).band();
        const std::array<Numbers, 3> operands{run.read(0), run.read(1), run.read(2)};
        const auto& [q, k, v] = operands;
        const std::int64_t depth = run.dims(0)[3];
        const std::int64_t keys = run.dims(1)[2];
        Numbers o(q.size());
        Numbers stats;
        for (std::int64_t query = 0; query < run.dims(0)[2]; ++query) {
            Numbers row(keys, -infinity);
            for (std::int64_t key = std::max<std::int64_t>(0, query - band.left.value_or(keys));
                 key < std::min(keys, query + band.right.value_or(keys) + 1); ++key) {
                const double dot =
                    std::inner_product(&q[query * depth], &q[query * depth] + depth, &k[key * depth], 0.0);
                row[key] = (run.has_bug ? buggy_product(dot) : dot) / std::sqrt(depth);
            }
            stats.push_back((run.has_bug ? buggy : soundly)(row));
            for (std::int64_t at = 0; at < keys * depth; ++at) {
                o[query * depth + at % depth] += row[at / depth] * v[at];
            }
        }
        run.write(3, o);
        run.write(4, stats);
    };
}

std::vector<Graph> attentions(DataType type, const op::Sdpa& settings = {}) {
    return {plain::attention(type, {1, 1, 8, 8}, {1, 1, 8, 8}, settings),
            plain::attention(type, {1, 1, 64, 64}, {1, 1, 64, 64}, settings)};
}

}  // namespace

std::vector<Bug> bugs_in_attention() {
    const std::vector<Graph> softmaxes{plain::softmax(Float, {1, 8}), plain::softmax(Half, {16, 1000})};
    Graph with_gaps = plain::softmax(Float, {4, 8});
    with_gaps.tensors[1].strides = {12, 1};
    const Normalize from_zero = [](Numbers& row) {
        return shifted_by(std::max(0.0, std::ranges::max(row)), row);
    };

    std::vector<Bug> bugs;
    bugs.push_back({"softmax subtracts no maximum", softmaxes,
                    softmax([](Numbers& row) { return shifted_by(0, row); })});
    bugs.push_back(
        {"softmax reads its output, times zero", softmaxes, softmax(soundly, store_with_beta_of_zero)});
    bugs.push_back({"softmax ignores its output's strides", std::vector{with_gaps},
                    softmax(soundly, store_without_gaps)});
    bugs.push_back({"a row's maximum starts at zero", attentions(Float), attention(from_zero)});
    bugs.push_back(
        {"a causal mask of -10,000", attentions(Float, {.right_bound = 0}), attention(with_finite_mask)});
    bugs.push_back({"a first block of keys that is all masked",
                    attentions(Float, {.left_bound = 2, .right_bound = 0}),
                    attention([](Numbers& row) { return online(row, 0); })});
    bugs.push_back({"a small rise of the maximum is not rescaled", attentions(BFloat16),
                    attention([](Numbers& row) { return online(row, 5.5); })});
    bugs.push_back({"scores stored in half", attentions(Half), attention(soundly, as_half)});
    return bugs;
}

}  // namespace claimgate::bench
