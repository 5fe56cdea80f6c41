#include "programs/node_evaluator.hpp"

#include "programs/noise.hpp"

namespace claimgate::programs {
namespace {

std::vector<Data> in_run(std::span<const Value> values, std::size_t run) {
    std::vector<Data> data;
    for (const Value& value : values) {
        data.push_back(value.runs[run]);
    }
    return data;
}

// Fills in one more run of the results. An op may refuse operands that are not the exact ones.
void add_run(const Step& step, std::span<const Value> operands, std::size_t run,
             std::vector<Value>& results) {
    if (std::ranges::all_of(operands,
                            [&](const Value& value) { return value.runs[run].is(value.exact()); })) {
        return;
    }
    std::vector<Result> made;
    try {
        made = step(in_run(operands, run), false);
    } catch (const Interrupted&) {
        throw;
    } catch (const Error&) {
        made.clear();
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
        if (i < made.size() && made[i].data.dims == results[i].exact().dims) {
            results[i].runs[run] = made[i].data;
        } else if (run != run_on_other_inputs) {
            results[i].is_unknown = true;
        }
    }
}

void allow_for_bfloat16(Value& value, const numerics::Settings& settings, std::uint64_t seed) {
    if (settings.engine.allows(Allowance::BFloat16Tensors) && value.exact().type == onnx::Type::Float) {
        add_noise(value, errors_of_storing(value.exact(), DataType::BFloat16), seed);
    }
}

}  // namespace

std::vector<Value> NodeEvaluator::evaluate(const onnx::Node& node, std::vector<Value> operands,
                                           const std::vector<bool>& is_used,
                                           const numerics::Settings& settings, std::uint64_t seed) {
    NodeContext context = contexts_(node, operands, is_used, settings);
    const bool is_unknown = std::ranges::any_of(operands, &Value::is_unknown);
    if (context.ready) {
        context.ready->is_unknown = is_unknown;
        return {std::move(*context.ready)};
    }

    Step step;
    std::vector<Result> exact;
    const auto by_foreign_reference = [&] {
        step = context.foreign();
        exact = step(in_run(operands, 0), true);
        has_used_foreign_reference =
            has_used_foreign_reference || is_one_node_ || (!context.is_exact && exact.at(0).data.is_real());
    };
    try {
        step = context.own();
        exact = step(in_run(operands, 0), true);
    } catch (const Interrupted&) {
        throw;
    } catch (const Error&) {
        by_foreign_reference();
    } catch (const std::out_of_range&) {
        by_foreign_reference();
    }

    const bool is_constant = std::ranges::all_of(operands, &Value::is_constant);
    std::vector<Value> results;
    for (const Result& result : exact) {
        results.emplace_back(Value::same_in_each_run(result.data, is_constant)).is_unknown = is_unknown;
    }
    if (is_unknown || context.is_noise_free) {
        return results;
    }
    // A foreign reference says nothing of ties.
    if (context.decision.is_inexact && exact.at(0).errors.empty()) {
        add_noise(operands.at(0), errors_of_storing(operands.at(0).exact()), ~seed);
    }
    if (!operands.empty()) {
        break_ties(operands.front(), context.decision);
    }
    for (const auto& [place, type] : context.narrowed_operands) {
        add_noise(operands.at(place), errors_of_storing(operands.at(place).exact(), type), ~seed - place);
    }
    // What only moves data rounds nothing that its result does not show, and may read a large table.
    for (std::size_t place = 0; !context.is_exact && place < operands.size(); ++place) {
        allow_for_bfloat16(operands[place], settings, ~seed - place);
    }
    const bool pushes =
        decides(context.decision, results) && std::ranges::any_of(operands, [](const Value& operand) {
            return operand.is_noisy() && operand.exact().is_real();
        });
    for (std::size_t place = 0; pushes && place < operands.size(); ++place) {
        operands[place] = pushed(operands[place], context.decision, place);
    }
    for (std::size_t run = 1; run <= run_on_other_inputs; ++run) {
        add_run(step, operands, run, results);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
        if (pushes) {
            relax(results[i], context.decision);
        }
        add_noise(results[i], exact[i].errors, seed + i);
        allow_for_bfloat16(results[i], settings, (seed + i) << 32);
        if (context.is_norm && i == 0) {
            add_bias(results[i], exact[i].errors);
        }
    }
    return results;
}

}  // namespace claimgate::programs
