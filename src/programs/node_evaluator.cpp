#include "programs/node_evaluator.hpp"

#include "programs/decisions.hpp"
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

// Such as a shape, an axis or a limit, which inference and the rules of our ops may need.
bool may_be_a_setting(const Value& value) {
    constexpr std::int64_t most_reals = 16;
    constexpr std::int64_t most_integers = 4096;
    const Data& data = value.exact();
    return !value.is_noisy() && !data.is_widened && !data.is_opaque &&
           product(data.dims) <= (data.is_real() ? most_reals : most_integers);
}

// Inference works out the integers that follow from shapes. A view needs no work either.
std::optional<Value> without_computing(const Site& site, std::span<const Value> operands) {
    if (site.model.graph.outputs.size() != 1 || !site.result(0).dims) {
        return std::nullopt;
    }
    const importing::OnnxValue& known = site.result(0);
    const std::string& op = site.node().op;
    const Data like{known.element, *known.dims};
    if (known.bytes && !like.is_real() &&
        (op == "Shape" || op == "Size" || std::ranges::all_of(operands, &Value::is_constant))) {
        TensorBytes bytes(std::ssize(*known.bytes));
        std::ranges::copy(std::as_bytes(std::span(*known.bytes)), bytes.begin());
        return Value::same_in_each_run(like.with_bytes(std::move(bytes)), true);
    }
    constexpr std::array views{"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"};
    if (std::ranges::count(views, op) == 0 || product(like.dims) != product(operands[0].exact().dims)) {
        return std::nullopt;
    }
    Value view = operands[0];
    for (Data& run : view.runs) {
        run.dims = like.dims;
    }
    return view;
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

}  // namespace

Site NodeEvaluator::site_of(const onnx::Node& node, std::span<const Value> operands) {
    Site site{onnx::Model{model_.ir_version, model_.opsets, onnx::Graph{.nodes = {node}}}};
    onnx::Node& own = site.model.graph.nodes.front();
    const std::vector<std::string> reads = importing::values_read_by(std::array{&node});
    // With names that go by position, the nodes of equal layers need one inference. Subgraphs keep theirs.
    const bool renames = std::ranges::none_of(node.attributes, [](const onnx::Attribute& attribute) {
        return std::holds_alternative<onnx::Graph>(attribute.value);
    });
    onnx::Graph& graph = site.model.graph;
    for (std::size_t i = 0; i < reads.size(); ++i) {
        const Data& data = operands[i].exact();
        graph.inputs.push_back({renames ? sformat("input {}", i) : reads[i],
                                data.is_opaque ? onnx::Type::Undefined : data.type, data.dims});
        std::ranges::replace(own.inputs, reads[i], graph.inputs.back().name);
    }
    for (std::string& name : own.outputs) {
        if (!name.empty()) {
            name = graph.outputs.emplace_back(onnx::Tensor{sformat("output {}", graph.outputs.size())}).name;
        }
    }

    onnx::Model asked = site.model;
    asked.graph.inputs.clear();
    for (std::size_t i = 0; i < reads.size(); ++i) {
        const bool is_known = may_be_a_setting(operands[i]);
        onnx::Tensor& tensor =
            (is_known ? asked.graph.constants : asked.graph.inputs).emplace_back(graph.inputs[i]);
        if (const std::span bytes = operands[i].exact().bytes; is_known) {
            tensor.bytes.emplace(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        }
    }
    const std::string encoded = onnx::encode_model(asked);
    if (!inferred_.contains(encoded)) {
        json::Writer request;
        const auto reply = python_.ask(request.begin_object().field("do", "infer"),
                                       std::array{std::as_bytes(std::span(encoded))});
        inferred_.emplace(encoded, importing::parse_shaped_model(reply.document.root()));
    }
    site.inferred = &inferred_.at(encoded);
    return site;
}

std::vector<Value> NodeEvaluator::evaluate(const onnx::Node& node, std::vector<Value> operands,
                                           std::vector<bool> is_used, const numerics::Settings& settings,
                                           std::uint64_t seed) {
    Site site = site_of(node, operands);
    site.is_used = std::move(is_used);
    const bool is_unknown = std::ranges::any_of(operands, &Value::is_unknown);
    if (std::optional<Value> result = without_computing(site, operands)) {
        result->is_unknown = is_unknown;
        return {std::move(*result)};
    }

    Step step;
    std::vector<Result> exact;
    const auto by_onnx_reference = [&] {
        step = foreign_step(site, python_);
        exact = step(in_run(operands, 0), true);
        has_used_onnx_reference = has_used_onnx_reference ||
                                  site.model.graph.nodes.size() == model_.graph.nodes.size() ||
                                  (!is_exact(node) && exact.at(0).data.is_real());
    };
    try {
        step = own_step(site, settings);
        exact = step(in_run(operands, 0), true);
    } catch (const Interrupted&) {
        throw;
    } catch (const Error&) {
        by_onnx_reference();
    } catch (const std::out_of_range&) {
        by_onnx_reference();
    }

    const bool is_constant = std::ranges::all_of(operands, &Value::is_constant);
    std::vector<Value> results;
    for (const Result& result : exact) {
        results.emplace_back(Value::same_in_each_run(result.data, is_constant)).is_unknown = is_unknown;
    }
    // Such weights may be huge, and the sum that reads them allows for one rounding of each term anyway.
    if (is_unknown ||
        (is_constant && node.op == "DequantizeLinear" && exact.at(0).data.type == onnx::Type::Float)) {
        return results;
    }
    // onnx.reference says nothing of ties, which the engine's own division may put on either side.
    if (node.op == "QuantizeLinear" && exact.at(0).errors.empty()) {
        add_noise(operands.at(0), errors_of_storing(operands.at(0).exact()), ~seed);
    }
    const bool pushes = decides(node, results) && std::ranges::any_of(operands, [](const Value& operand) {
                            return operand.is_noisy() && operand.exact().is_real();
                        });
    for (std::size_t place = 0; pushes && place < operands.size(); ++place) {
        operands[place] = pushed(operands[place], node, place);
    }
    for (std::size_t run = 1; run <= run_on_other_inputs; ++run) {
        add_run(step, operands, run, results);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
        if (pushes) {
            relax(results[i], node);
        }
        add_noise(results[i], exact[i].errors, seed + i);
    }
    return results;
}

}  // namespace claimgate::programs
