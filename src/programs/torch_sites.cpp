#include "import/onnx/shaped_model.hpp"
#include "import/torch/call.hpp"
#include "programs/site.hpp"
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
    express_if(lowerings.size() == 1 && lowering.is_the_call(), importing::no_equivalent);
    Meaning meaning{.graph = lowering.finish(), .fills = lowering.listed_fills()};
    std::map<std::string, Uid> written;
    for (const auto& [uid, name] : lowering.values) {
        const DataType type = meaning.graph.tensor(uid).type;
        // A graph's settings are floats, and float64 would not hold every integer.
        express_if(type != DataType::Double && type == onnx::data_type_of(values.at(name).type) &&
                       (!lowering.is_written(uid) || is_floating(type)),
                   importing::no_equivalent);
        if (lowering.is_written(uid)) {
            written[name] = uid;
        } else {
            meaning.operands[uid] = place_of(call.node, name);
        }
    }
    // Whole numbers that are only converted must stay whole, since they may count or index again.
    express_if(call.name() != "_to_copy" || is_floating(call.shape("self").type), importing::no_equivalent);
    for (const std::string& name : call.node.outputs) {
        if (written.contains(name)) {
            meaning.results.push_back({written.at(name), *values.at(name).dims});
        } else if (!name.empty()) {
            express_if(!is_used.at(meaning.results.size()), importing::no_equivalent);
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
    if (is_named(call, "arg* cumm* kthvalue max median min sort topk")) {
        decision.ranked_axis = call.has("dim") ? call["dim"].integer() : -1;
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

}  // namespace

Sites torch_sites(const onnx::Model& form, importing::PythonHelper& python) {
    const native::TorchValues values = native::values_of(form);
    native::TorchValues row_major = values;
    for (auto& [name, value] : row_major) {
        value.strides = packed_strides(*value.dims);
    }
    return [values, row_major, &python](const onnx::Node& node, std::span<const Value> operands,
                                        const std::vector<bool>& is_used,
                                        const numerics::Settings& settings) {
        const auto call = std::make_shared<const TorchCall>(node, row_major);
        const bool is_exact = only_moves(*call);
        Site site{
            .own =
                [=, &row_major] {
                    return own_step(meaning_of(*call, row_major, is_used), is_exact, settings);
                },
            .foreign = [&,
                        is_exact] { return foreign_step(python, "torch", as_form(node, values), is_exact); },
            .is_exact = is_exact,
            .decision = decision_of(*call)};
        if (is_named(*call,
                     "_unsafe_view alias clone detach expand lift_fresh_copy squeeze unsqueeze view")) {
            const onnx::Tensor& result = values.at(node.outputs.at(0));
            const Data& given = operands[0].exact();
            if (!given.is_opaque && given.type == result.type &&
                product(given.dims) == product(*result.dims)) {
                site.ready = operands[0].with_dims(*result.dims);
            }
        }
        return site;
    };
}

}  // namespace claimgate::programs
