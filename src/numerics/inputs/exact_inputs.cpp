#include <algorithm>
#include <set>

#include "numerics/inputs/draw.hpp"
#include "numerics/reference/ops/traits.hpp"
#include "numerics/reference/stages.hpp"
#include "numerics/reference/stream.hpp"
#include "numerics/reference/sum_rules.hpp"
#include "tensor/generate.hpp"
#include "tensor/layout.hpp"

// Most elements are small and not zero, so that every term counts. In one operand, a few are wide:
// they take a sum past the integers that tf32 and half hold, and fill all the bits that their type allows.
// Nothing here has to be right for a verdict to be sound: the reference checks which sums are exact.
namespace claimgate::numerics {
namespace {

constexpr int wide_bits = 12;

// The largest magnitude of an element that is not wide, unless the sums are too long for that.
constexpr double usual_small = 3;

bool makes_sums(const Graph& graph, const Node& node) {
    return traits_of(graph, node).on_integers.terms > 0;
}

struct Integers {
    double small = usual_small;
    double density = 1;  // The share that is not zero.
    double wide_share = 0;
    int bits = wide_bits;  // Of a wide element.
    bool has_one_sign = false;
};

Generator integer_generator(DataType type, const Integers& plan, const Random& random) {
    const NumberFormat& format = format_of(type);
    const auto small = static_cast<std::int32_t>(std::min(plan.small, format.largest));
    const int bits = std::min({plan.bits, format.precision, std::ilogb(format.largest)});
    const std::int32_t top_bit = 1 << std::max(bits - 1, 0);
    const int lift = std::min(plan.bits, std::ilogb(format.largest)) - bits;
    // Of an element's 64 random bits, the upper half picks its kind, bit 16 its sign, and the rest its size.
    const auto threshold = [](double share) { return static_cast<std::int64_t>(share * 0x1p32); };
    const std::int64_t nonzero_below = threshold(plan.density);
    const std::int64_t wide_below = threshold(plan.density * plan.wide_share);
    const std::uint64_t sign_mask = format.lowest < 0 && !plan.has_one_sign ? 1 : 0;
    const auto draw = [=](std::uint64_t drawn) {
        const auto lot = static_cast<std::int64_t>(drawn >> 32);
        const auto low = static_cast<std::int32_t>(drawn & 0xffff);
        const std::int32_t usual = lot < nonzero_below ? 1 + ((low * small) >> 16) : 0;
        const std::int32_t magnitude =
            lot < wide_below ? (top_bit | (low & (top_bit - 1)) | 1) << lift : usual;
        return static_cast<double>((drawn >> 16 & sign_mask) != 0 ? -magnitude : magnitude);
    };
    return [=](std::int64_t first, std::span<double> values) {
        vectorized([=] {
            for (std::int64_t i = 0; i < std::ssize(values); ++i) {
                values[i] = draw(random.bits(first + i));
            }
        });
    };
}

// The fewest bits in which the sums are stored on their way out of the graph.
int narrowest_result(const Graph& graph) {
    int precision = std::numeric_limits<double>::digits;
    for (const Node& node : graph.nodes) {
        for (const Uid uid : node.writes) {
            if (is_floating(graph.tensor(uid).type)) {
                precision = std::min(precision, format_of(graph.tensor(uid).type).precision);
            }
        }
    }
    return precision;
}

// The input that is added to a node's result while that has more bits than the graph's own, if any.
const Tensor* bias_after(const Graph& graph, const Node& node) {
    const Tensor& sum = graph.tensor(node.writes.front());
    if (!sum.is_virtual || format_of(sum.type).precision <= narrowest_result(graph)) {
        return nullptr;
    }
    for (const Node& reader : graph.nodes) {
        const auto* add = std::get_if<op::Pointwise>(&reader.op);
        if (add == nullptr || add->mode != PointwiseMode::Add ||
            std::ranges::count(reader.reads, sum.uid) != 1 || graph.tensor(add->out).dims != sum.dims) {
            continue;
        }
        for (const Tensor* input : graph.inputs()) {
            const bool is_only_the_addend = std::ranges::count(reader.reads, input->uid) == 1 &&
                                            std::ranges::count(node.reads, input->uid) == 0;
            if (is_only_the_addend && is_floating(input->type) && !input->baked && !input->view) {
                return input;
            }
        }
    }
    return nullptr;
}

// A sum that a kernel narrows before its bias is off by less than the result's own rounding. Among many sums
// some are tipped over by that. Among few, the bias is set to cancel the leading bits of some, which
// leaves the lost ones in view.
void cancel_leading_bits(const Graph& graph, const Node& node, const Tensor& bias,
                         const TensorSpans& buffers) {
    constexpr std::int64_t few_sums = 4096;
    if (graph.tensor(node.writes.front()).element_count() > few_sums) {
        return;
    }
    const TensorViews inputs = views_of(buffers);
    Operands operands(graph, inputs);
    Array sums = Array::like(graph.tensor(node.writes.front()));
    run_nodes(std::span(graph.nodes.data(), &node + 1), operands, {.pass = Pass::Exact},
              [&](Uid uid, const Box& box, const Array& array) {
                  if (uid == node.writes.front()) {
                      place(array, box.first, sums);
                  }
              });
    Array addends = operands.read(bias.uid);
    const Offsets in_sums = element_offsets(sums.dims, sums.strides);
    const Offsets in_addends =
        element_offsets(sums.dims, broadcast_strides(addends.dims, addends.strides, sums.dims.size()));

    // A large bias hides the terms of the other sums that share it, so most are left small.
    constexpr std::int64_t most_large_biases = 8;
    const std::int64_t most = std::min(addends.size() / 2, most_large_biases);
    std::set<std::int64_t> used;
    for (std::size_t i = 0; i < in_sums.size() && std::ssize(used) < most; ++i) {
        const double sum = sums.values[in_sums[i]];
        const bool is_wide = std::abs(sum) > 1 << (wide_bits - 1) && std::fmod(sum, 2) != 0;
        // What remains is positive, so that a ReLU keeps it.
        const double step = std::max(1.0, 2 * format_of(bias.type).half_spacing(sum));
        if (is_wide && std::abs(sum) + step < format_of(bias.type).largest &&
            used.insert(in_addends[i]).second) {
            addends.values[in_addends[i]] = step - sum;
        }
    }
    store(addends, Dims(bias.rank(), 0), bias, buffers.at(bias.uid));
}

// A transform's error grows with a filter's norm, so a term shows only in a filter that has few others.
double terms_in_a_transformed_filter(const SumRules& rules) {
    return std::clamp(std::pow(4 * rules.transform, -2), 4.0, 64.0);
}

// With mixed signs, such sums would stay too small to show that they are kept in fewer bits still.
bool has_short_sums(const SumRules& rules) {
    return rules.integer_limit() < 0x1p16;
}

// Summation allows half of the limit. Half of that is for the small terms, and half for the wide.
double budget_of(const Graph& graph, const Node& node, const SumRules& rules) {
    return std::min(arithmetic_of(graph, node, {}).integer_limit(), rules.integer_limit()) / 4;
}

void plan_operands(const Graph& graph, const Node& node, const OnIntegers& sums, const SumRules& rules,
                   bool widens, std::map<Uid, Integers>& plans) {
    const auto terms = static_cast<double>(sums.terms);
    const double budget = budget_of(graph, node, rules);
    const double result_limit = std::ldexp(1, narrowest_result(graph));

    Integers plan{.bits = std::min({wide_bits, rules.operand_bits, std::ilogb(budget)})};
    const double wide =
        std::min(std::ldexp(1, plan.bits), binade(format_of(graph.tensor(sums.first).type).largest));
    if (rules.transform > 0) {
        plans[*sums.second] = {
            .density = std::min(1.0, std::min(terms_in_a_transformed_filter(rules), budget / 8) / terms)};
        plan.wide_share = widens ? 0.5 : 0;
        plans[sums.first] = plan;
        return;
    }
    // The worst sum must fit the budget, and a likely one the result. Terms of both signs add up as a random
    // walk.
    constexpr double largest_product = usual_small * usual_small;
    constexpr double likely_sum_per_root = 10;
    if (std::max(largest_product * terms, usual_small * wide) > budget ||
        likely_sum_per_root * std::sqrt(terms) > result_limit) {
        plan.small = 1;
    }
    // A sum beyond the result's integers would hide a term in its rounding.
    const double most_terms = std::min(budget, result_limit * result_limit * 4);
    const double density = std::min(1.0, most_terms / terms);
    if (widens) {
        // For the same reason, about half of the sums that go to a narrow result have no wide term.
        constexpr double none_in_half_of_sums = 0.7;  // About ln 2.
        constexpr double plenty = 256;
        const bool is_narrow = result_limit < (64 << wide_bits);  // As half is, and float is not.
        const double affordable = budget / (wide * plan.small);
        const double wide_terms = std::min(affordable, is_narrow ? none_in_half_of_sums : plenty);
        plan.wide_share = std::min(0.5, wide_terms / (terms * density));
    }
    if (sums.second) {
        plans[*sums.second] = {.small = plan.small};
    }
    plan.density = density;
    plans[sums.first] = plan;
}

bool has_one_sum(const Graph& graph) {
    return std::ranges::count_if(graph.nodes, [&](const Node& node) { return makes_sums(graph, node); }) == 1;
}

std::map<Uid, Integers> plan_inputs(const Graph& graph, std::uint64_t seed, const EngineArithmetic& engine) {
    const bool widens = has_one_sum(graph);
    std::map<Uid, Integers> plans;
    for (const Node& node : graph.nodes) {
        if (OnIntegers sums = traits_of(graph, node).on_integers; sums.terms > 0) {
            const SumRules rules = sum_rules_of(graph, node, engine);
            // Only one operand can be wide. Which one it is varies from case to case.
            if (sums.second && rules.transform == 0 &&
                Random(seed).below(2, graph.tensor(sums.first).element_count()) == 1) {
                std::swap(sums.first, *sums.second);
            }
            plan_operands(graph, node, sums, rules, widens, plans);
            plans[sums.first].has_one_sign = plans[sums.second.value_or(sums.first)].has_one_sign =
                has_short_sums(rules) && seed % 2 == 1;
        }
    }
    return plans;
}

// A term that is in so many sums on average is in none of them once in a thousand times.
constexpr double turns = 7;

}  // namespace

Repeats exact_repeats(const Graph& graph, std::uint64_t seed, const EngineArithmetic& engine,
                      const std::set<Uid>& fixed) {
    if (!has_one_sum(graph)) {
        return {};
    }
    // With fewer, a kernel that takes one line for another would too often be right.
    double least_distinct = 16;
    for (const auto& [uid, plan] : plan_inputs(graph, seed, engine)) {
        least_distinct = std::max(least_distinct, turns / plan.density);
    }
    const Node& product =
        *std::ranges::find_if(graph.nodes, [&](const Node& node) { return makes_sums(graph, node); });
    return repeats_for(graph, product, fixed, std::llround(least_distinct), Random(seed));
}

bool has_exact_pass(const Graph& graph) {
    const auto stays_small = [&](const Node& node) { return traits_of(graph, node).on_integers.stays_small; };
    return std::ranges::any_of(graph.nodes, [&](const Node& node) { return makes_sums(graph, node); }) &&
           std::ranges::all_of(graph.nodes, stays_small) && !missing_feature(graph);
}

int exact_rounds(const Graph& graph, const EngineArithmetic& engine) {
    double rounds = 1;
    for (const Node& node : graph.nodes) {
        const OnIntegers sums = traits_of(graph, node).on_integers;
        const SumRules rules = sum_rules_of(graph, node, engine);
        if (sums.terms == 0 ||
            (rules.transform == 0 && !rules.partial_type && rules.unit.fraction_bits == 0)) {
            continue;
        }
        const double kept =
            rules.transform > 0 ? terms_in_a_transformed_filter(rules) : budget_of(graph, node, rules);
        const auto terms = static_cast<double>(sums.terms);
        const auto elements =
            static_cast<double>(std::min(graph.tensor(sums.first).element_count(),
                                         graph.tensor(sums.second.value_or(sums.first)).element_count()));
        rounds = std::max({rounds, has_short_sums(rules) ? 2.0 : 1.0,
                           kept < terms ? turns * (terms / kept) * (terms / elements) : 1});
    }
    return static_cast<int>(std::ceil(std::min<double>(rounds, most_exact_rounds)));
}

void draw_exact_inputs(const Graph& graph, std::uint64_t seed, const EngineArithmetic& engine,
                       const TensorSpans& buffers, const Repeats& repeats) {
    const bool widens = has_one_sum(graph);
    std::map<Uid, Integers> plans = plan_inputs(graph, seed, engine);
    for (const Tensor* input : graph.inputs()) {
        const Random random = Random(~seed).branch(input->uid);
        if (input->baked || input->view || !input->pinned_values.empty()) {
            draw_input(*input, seed, {}, buffers.at(input->uid));
        } else if (input->type == DataType::Boolean) {
            generate(*input, uniform_generator(input->type, {0, 1}, random), buffers.at(input->uid));
        } else {
            generate(*input, integer_generator(input->type, plans[input->uid], random),
                     buffers.at(input->uid));
        }
    }
    for (const Repeat& repeat : repeats) {
        copy_lines(graph.tensor(repeat.operand), repeat, buffers.at(repeat.operand));
    }
    derive_inputs(graph, seed, {}, {}, buffers);
    for (const Node& node : graph.nodes) {
        if (const Tensor* bias = widens && makes_sums(graph, node) ? bias_after(graph, node) : nullptr) {
            cancel_leading_bits(graph, node, *bias, buffers);
        }
    }
}

}  // namespace claimgate::numerics
