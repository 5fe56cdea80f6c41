#include "import/onnx/shaped_model.hpp"
#include "import/torch/call.hpp"
#include "programs/context.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::programs {
namespace {

using importing::TorchCall;

bool is_named(const TorchCall& call, std::string_view patterns) {
    return std::ranges::any_of(split(patterns, ' '),
                               [&](std::string_view pattern) { return glob_matches(pattern, call.name()); });
}

std::size_t place_of(const onnx::Node& node, const std::string& name) {
    const std::vector<std::string> reads = importing::values_read_by(std::array{&node});
    return std::ranges::find(reads, name) - reads.begin();
}

Meaning meaning_of(const TorchCall& call, const native::TorchValues& values,
                   const std::vector<bool>& is_used) {
    const importing::TorchLowerings lowerings = lower(call);
    const importing::TorchLowering& lowering = lowerings.at(0);
    require_expressible(lowerings.size() == 1 && lowering.is_the_call(), importing::no_equivalent);
    Meaning meaning{.graph = lowering.finish(), .fills = lowering.listed_fills()};
    std::map<std::string, Uid> written;
    for (const auto& [uid, name] : lowering.values) {
        const DataType type = meaning.graph.tensor(uid).type;
        // A graph's settings are floats, and float64 would not hold every integer.
        require_expressible(type != DataType::Double && type == onnx::data_type_of(values.at(name).type) &&
                                (!lowering.is_written(uid) || is_floating(type)),
                            importing::no_equivalent);
        if (lowering.is_written(uid)) {
            written[name] = uid;
        } else {
            meaning.operands[uid] = place_of(call.node, name);
        }
    }
    // Whole numbers that are only converted must stay whole, since they may count or index again.
    require_expressible(call.name() != "_to_copy" || is_floating(call.shape("self").type),
                        importing::no_equivalent);
    for (const std::string& name : call.node.outputs) {
        if (written.contains(name)) {
            meaning.results.push_back({written.at(name), *values.at(name).dims});
        } else if (!name.empty()) {
            require_expressible(!is_used.at(meaning.results.size()), importing::no_equivalent);
            meaning.results.emplace_back();
        }
    }
    return meaning;
}

Decision decision_of(const TorchCall& call) {
    Decision decision{
        .compares = is_named(call, "ge gt le lt"),
        .rounds = is_named(call, "ceil floor floor_divide round trunc") || call.has("rounding_mode"),
        .converts = is_named(call, "_to_copy"),
        .jumps = is_named(call, "fmod frac heaviside remainder sgn sign")};
    if (is_named(call, "eq ge gt le lt ne") && call.is_number("other")) {
        decision.is_inexact = round_to(DataType::BFloat16, call.number("other")) != call.number("other");
    }
    if (is_named(call, "hard*_backward leaky_relu_backward softshrink_backward threshold*")) {
        decision.jumps = true;
        decision.only_operand = place_of(call.node, call.value("self"));
    }
    // The gradient of a maximum looks for it among its operand's elements.
    decision.is_certain =
        call.name() == "eq" && call.node.label.starts_with("gradient of ") && call.is_tensor("other");
    if (is_named(call, "arg* cumm* kthvalue max median min sort topk")) {
        decision.ranked_axis = call.has("dim") ? call["dim"].integer() : -1;
        decision.leaves_ties_open =
            is_named(call, "kthvalue median sort topk") && !(call.has("stable") && call["stable"].boolean());
    }
    return decision;
}

// For python/claimgate/pytorch/reference.py.
std::string as_form(const onnx::Node& node, const native::TorchValues& values) {
    json::Writer out;
    out.begin_object().key("inputs").begin_array();
    for (const std::string& name : importing::values_read_by(std::array{&node})) {
        native::write_torch_tensor(out, values.at(name));
    }
    native::write_torch_node(out.end_array().key("node"), node, values);
    return out.end_object().text();
}

// A widened value is never rounded, so a conversion to another real type need not copy it.
Step as_conversion(Step step, onnx::Type type) {
    return [=, full = std::move(step)](std::span<const Data> operands, bool wants_errors) {
        std::vector<Result> results(1);
        results[0].data = operands[0];
        results[0].data.type = type;
        return !wants_errors && operands[0].is_widened && results[0].data.is_real()
                   ? std::move(results)
                   : full(operands, wants_errors);
    };
}

// Our norms give no statistics. Where those are read, PyTorch computes the norm, and ours still gives its
// errors.
Step with_own_errors(Step foreign, const TorchCall& call, const native::TorchValues& values,
                     const numerics::Settings& settings) {
    Step own;
    try {
        own =
            own_step(meaning_of(call, values, std::vector(call.node.outputs.size(), false)), false, settings);
    } catch (const Error&) {
        return foreign;
    }
    return [=](std::span<const Data> operands, bool wants_errors) {
        std::vector<Result> results = foreign(operands, wants_errors);
        if (wants_errors) {
            results.at(0).errors = std::move(own(operands, true).at(0).errors);
        }
        return results;
    };
}

// Each linear layer has one, and its weights would be slow to send to Python.
Step transposition(const Dims& dims, const Dims& strides) {
    return [=](std::span<const Data> operands, bool) {
        Data view = operands[0];
        view.dims = dims;
        std::vector<Result> results;
        results.push_back({in_row_major_order(view, strides)});
        return results;
    };
}

// A reference often widens its arguments to float, where a kernel gives the matrix units narrow operands.
struct NarrowOrigin {
    onnx::Type type;
    bool is_computed;  // Otherwise it was only moved and widened, so that type holds it.
};

std::map<std::string, NarrowOrigin> narrow_origins(const onnx::Model& form,
                                                   const native::TorchValues& values) {
    std::map<std::string, NarrowOrigin> origins;
    for (const auto& [name, value] : values) {
        if (const DataType type = onnx::data_type_of(value.type);
            is_floating(type) && is_narrower_than_float(type)) {
            origins[name] = {value.type, false};
        }
    }
    for (const onnx::Node& node : form.graph.nodes) {
        const auto first = std::ranges::find_if(
            node.inputs, [&](const std::string& name) { return origins.contains(name); });
        if (first == node.inputs.end()) {
            continue;
        }
        const TorchCall call(node, values);
        NarrowOrigin origin = origins.at(*first);
        origin.is_computed = origin.is_computed || !(only_moves(call) || call.name() == "_to_copy");
        for (const std::string& result : node.outputs) {
            if (!result.empty() && values.at(result).type == onnx::Type::Float) {
                origins[result] = origin;
            }
        }
    }
    return origins;
}

// Gives the values of a product, with each such operand in its narrow type.
native::TorchValues with_narrow_operands(const TorchCall& call, const native::TorchValues& values,
                                         const std::map<std::string, NarrowOrigin>& origins,
                                         NodeContext& context) {
    native::TorchValues own;
    for (const auto* names : {&call.node.inputs, &call.node.outputs}) {
        for (const std::string& name : *names) {
            if (!name.empty()) {
                own[name] = values.at(name);
            }
        }
    }
    for (const std::string& name : call.node.inputs) {
        const auto origin = origins.find(name);
        if (origin != origins.end() && own.at(name).type == onnx::Type::Float &&
            is_named(call, "*mm convolution scaled_dot_product_attention")) {
            own.at(name).type = origin->second.type;
            if (const DataType type = onnx::data_type_of(origin->second.type);
                origin->second.is_computed && has_16_bits(type)) {
                context.narrowed_operands[place_of(call.node, name)] = type;
            }
        }
    }
    return own;
}

}  // namespace

NodeContexts unwidened_torch_contexts(const onnx::Model& form, importing::PythonHelper& python) {
    return [values = native::values_of(form), &python](const onnx::Node& node, auto&&...) {
        const auto step = [&] { return foreign_step(python, "torch", as_form(node, values), true); };
        return NodeContext{.own = step, .foreign = step, .is_noise_free = true};
    };
}

NodeContexts torch_contexts(const Native& native, importing::PythonHelper& python) {
    const onnx::Model& form = native.torch.value();
    const native::TorchValues values = native::values_of(form);
    native::TorchValues row_major = values;
    for (auto& [name, value] : row_major) {
        value.strides = packed_strides(*value.dims);
    }
    const auto origins = native.kernel ? narrow_origins(form, values) : std::map<std::string, NarrowOrigin>();
    return [values, row_major, origins, &python](const onnx::Node& node, std::span<const Value> operands,
                                                 const std::vector<bool>& is_used,
                                                 const numerics::Settings& settings) {
        const TorchCall call(node, row_major);
        const bool is_exact = only_moves(call) || is_named(call, "amax amin max min");
        NodeContext context{
            .foreign = [&,
                        is_exact] { return foreign_step(python, "torch", as_form(node, values), is_exact); },
            .is_exact = is_exact,
            .decision = decision_of(call),
            .is_norm = is_named(
                call, "native_batch_norm _native_batch_norm_legit native_group_norm native_layer_norm")};
        if (context.is_norm) {
            context.foreign = [=, &node, &row_major, foreign = context.foreign] {
                return with_own_errors(foreign(), TorchCall(node, row_major), row_major, settings);
            };
        }
        context.own = [=, &node, own = with_narrow_operands(call, row_major, origins, context)] {
            const TorchCall own_call(node, own);
            // Our softmax gives zeros for a row that is wholly masked, where PyTorch's has no result.
            const Pass pass = is_named(own_call, "_softmax _log_softmax") && settings.pass == Pass::Ordinary
                                  ? Pass::Masked
                                  : settings.pass;
            Step step = own_step(meaning_of(own_call, own, is_used), is_exact, settings.in(pass));
            return own_call.name() == "_to_copy"
                       ? as_conversion(std::move(step), own.at(node.outputs.at(0)).type)
                       : step;
        };
        if (const auto strides = operands.empty() || operands[0].exact().stored_type() == DataType::Unset
                                     ? std::nullopt
                                     : strides_of_transpose(call, operands[0].exact().dims)) {
            context.own = [step = transposition(*values.at(node.outputs.at(0)).dims, *strides)] {
                return step;
            };
        }
        if (is_named(call, "_unsafe_view alias clone detach expand lift_fresh_copy squeeze unsqueeze view")) {
            const onnx::Tensor& result = values.at(node.outputs.at(0));
            const Data& given = operands[0].exact();
            if (!given.is_opaque && given.type == result.type &&
                product(given.dims) == product(*result.dims)) {
                context.ready = operands[0].with_dims(*result.dims);
            }
        }
        return context;
    };
}

}  // namespace claimgate::programs
