#include "numerics/inputs/passes.hpp"

#include <algorithm>
#include <ranges>

#include "numerics/inputs/indices.hpp"
#include "numerics/inputs/rounds.hpp"
#include "numerics/inputs/unread.hpp"
#include "numerics/reference/bounded.hpp"
#include "numerics/reference/stream.hpp"
#include "tensor/generate.hpp"

namespace claimgate::numerics {
namespace {

// Those that every pass draws as the ordinary one does.
std::set<Uid> kept_inputs(const Graph& graph, const Fills& fills) {
    std::set<Uid> kept;
    std::ranges::copy(std::views::keys(index_inputs(graph)), std::inserter(kept, kept.end()));
    for (const auto& [uid, fill] : fills) {
        if (!std::holds_alternative<std::monostate>(fill.recipe) && graph.find_tensor(uid) != nullptr) {
            kept.insert(uid);
        }
    }
    return kept;
}

bool sums_integers_despite(const Graph& graph, const std::set<Uid>& kept) {
    const auto is_real = [&](op::Port port) {
        return port && kept.contains(*port) && is_floating(graph.tensor(*port).type);
    };
    return std::ranges::any_of(graph.nodes, [&](const Node& node) {
        const OnIntegers sums = traits_of(graph, node).on_integers;
        return sums.terms > 0 && !is_real(sums.first) && !is_real(sums.second);
    });
}

}  // namespace

void generate(const Tensor& tensor, const Draw& draw, const Random& random, std::span<std::byte> bytes) {
    const NumberFormat& format = format_of(tensor.type);
    // Some kernels read a subnormal as zero.
    const double least = format.saturates ? 0 : format.smallest_normal;
    const auto draw_run = [&](std::int64_t first, std::int64_t step, std::span<double> values) {
        vectorized([=] {
            for (std::int64_t i = 0; i < std::ssize(values); ++i) {
                values[i] = random.fraction(first + i * step);
            }
        });
        for (std::int64_t i = 0; i < std::ssize(values); ++i) {
            values[i] = draw({first + i * step, values[i]});
        }
        vectorized([=] {
            for (double& value : values) {
                const double fitting = std::min(std::max(value, format.lowest), format.largest);
                const double kept = std::abs(value) < infinity ? fitting : value;
                value = std::abs(value) < least ? 0 : kept;
            }
        });
    };
    generate_by_index(tensor, draw_run, bytes);
}

std::vector<InputSet> input_sets(const Graph& graph, std::uint64_t seed, const Fills& fills,
                                 const Settings& settings) {
    const std::set<Uid> fixed = kept_inputs(graph, fills);
    std::vector<InputSet> sets;
    const bool sums_integers = has_exact_pass(graph) && sums_integers_despite(graph, fixed);
    for (int round = 0; sums_integers && round < exact_rounds(graph, settings.engine); ++round) {
        Repeats repeats = exact_repeats(graph, seed + round, settings.engine, fixed);
        const auto draw = [=, &graph](const TensorSpans& buffers) {
            draw_exact_inputs(graph, seed + round, settings.engine, buffers, repeats);
            if (!fixed.empty()) {
                std::set<Uid> integers;
                std::ranges::set_difference(std::views::keys(buffers), fixed,
                                            std::inserter(integers, integers.end()));
                draw_inputs(graph, seed, fills, settings, buffers, integers);
            }
        };
        sets.push_back(
            {.pass = Pass::Exact, .what = "integer inputs", .draw = draw, .repeats = std::move(repeats)});
    }
    if (missing_feature(graph)) {
        return sets;
    }
    for (Round& round : rounds_for(graph, fixed, settings.engine)) {
        // Every input is new in each round, so that a kernel cannot get by on what it kept.
        const std::uint64_t own_seed = Random(seed).bits(std::ssize(sets));
        sets.push_back(
            {round.pass, round.what,
             [&graph, own_seed, fills, settings, draws = std::move(round.draws)](const TensorSpans& buffers) {
                 std::set<Uid> given;
                 for (const auto& [uid, draw] : draws) {
                     generate(graph.tensor(uid), draw, Random(own_seed).branch(uid), buffers.at(uid));
                     given.insert(uid);
                 }
                 draw_inputs(graph, own_seed, fills, settings, buffers, given);
             }});
    }
    if (has_unread_elements(graph)) {
        const InputSet poisoned{Pass::Masked, "NaN wherever a kernel must not read",
                                [=, &graph](const TensorSpans& buffers) {
                                    draw_inputs(graph, ~seed, fills, settings, buffers);
                                    poison_unread_elements(graph, buffers);
                                }};
        sets.insert(std::ranges::upper_bound(sets, Pass::Masked, {}, &InputSet::pass), poisoned);
    }
    return sets;
}

void exclude_overflowing_elements(DataType type, Pass pass, Array& expected) {
    // Libraries differ on whether a narrow float saturates, so only one pass asks for that. Past the range of
    // a wider type, one kernel overflows and another does not.
    const bool saturates = must_saturate(type) && (pass == Pass::FullRange || !is_floating(type));
    const double limit = saturates ? infinity : format_of(type).largest;
    const auto fits = [limit, values = expected.values.data(), errors = expected.errors.data()](
                          std::int64_t i) { return std::abs(values[i]) + errors[i] < limit; };
    const auto count_those_that_fit = [fits, size = expected.size()] {
        std::int64_t count = 0;
        for (std::int64_t i = 0; i < size; ++i) {
            count += fits(i) ? 1 : 0;
        }
        return count;
    };
    if (pass == Pass::Ordinary || vectorized(count_those_that_fit) == expected.size()) {
        return;
    }
    for (std::int64_t i = 0; i < expected.size(); ++i) {
        const bool is_pinned = pass == Pass::NonFinite && !std::isfinite(expected.values[i]);
        if (!is_pinned && !fits(i)) {
            set_element(expected, i, unknown);
        }
    }
}

}  // namespace claimgate::numerics
