#include "import/onnx/lowering.hpp"
#include "programs/context.hpp"

namespace claimgate::programs {
namespace {

// One node as a model by itself. Its inputs are all that it reads, also in its subgraphs.
struct OnnxNodeContext {
    onnx::Model model;
    const importing::ShapedModel* inferred;  // The same, under other names and with the dims of its results.

    const onnx::Node& node() const { return model.graph.nodes.front(); }
    // What inference says of one of the model's outputs.
    const importing::OnnxValue& result(std::size_t index) const {
        return (*inferred)[inferred->form.graph.outputs.at(index).name];
    }
};

// Such as a shape, an axis or a limit, which inference and the rules of our ops may need.
bool may_be_a_setting(const Value& value) {
    constexpr std::int64_t most_reals = 16;
    constexpr std::int64_t most_integers = 4096;
    const Data& data = value.exact();
    return !value.is_noisy() && !data.is_widened && !data.is_opaque &&
           product(data.dims) <= (data.is_real() ? most_reals : most_integers);
}

// Inference works out the integers that follow from shapes. A view needs no work either.
std::optional<Value> without_computing(const OnnxNodeContext& context, std::span<const Value> operands) {
    if (context.model.graph.outputs.size() != 1 || !context.result(0).dims) {
        return std::nullopt;
    }
    const importing::OnnxValue& known = context.result(0);
    const std::string& op = context.node().op;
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
    return operands[0].with_dims(like.dims);
}

Meaning meaning_of(const OnnxNodeContext& context, const std::vector<bool>& is_used) {
    const onnx::Graph& inferred = context.inferred->form.graph;
    importing::OnnxNode node = importing::OnnxNode::of(inferred.nodes.at(0));
    for (std::size_t index = 0; index < is_used.size(); ++index) {
        if (!is_used[index]) {
            std::ranges::replace(node.outputs, inferred.outputs[index].name, std::string());
        }
    }
    importing::OnnxMeaning lowered = importing::OnnxLowering(*context.inferred, false).meaning_of(node);
    Meaning meaning{.graph = std::move(lowered.graph), .fills = std::move(lowered.fills)};
    const std::vector<onnx::Tensor>& all = context.model.graph.inputs;
    for (std::size_t port = 0; port < node.inputs.size(); ++port) {
        if (const auto bound = lowered.tensors.find(node.inputs[port]); bound != lowered.tensors.end()) {
            meaning.operands[bound->second] =
                std::ranges::find(all, context.node().inputs[port], &onnx::Tensor::name) - all.begin();
        }
    }
    for (const onnx::Tensor& output : inferred.outputs) {
        Meaning::Output& result = meaning.results.emplace_back();
        if (const auto bound = lowered.tensors.find(output.name); bound != lowered.tensors.end()) {
            result = {bound->second, (*context.inferred)[output.name].dims.value()};
        }
    }
    return meaning;
}

std::string with_result_types(const OnnxNodeContext& context) {
    onnx::Model model = context.model;
    for (std::size_t index = 0; index < model.graph.outputs.size(); ++index) {
        model.graph.outputs[index].type = context.result(index).element;
    }
    return onnx::encode_model(model);
}

Decision decision_of(const onnx::Node& node) {
    const auto is_any_of = [&](std::initializer_list<std::string_view> ops) {
        return std::ranges::count(ops, node.op) > 0;
    };
    Decision decision{.compares = node.op.starts_with("Greater") || node.op.starts_with("Less"),
                      .rounds = is_any_of({"Ceil", "Floor", "Round"}),
                      .converts = node.op.ends_with("QuantizeLinear") || node.op.starts_with("Cast"),
                      .is_inexact = node.op == "QuantizeLinear",
                      .jumps = is_any_of({"Hardmax", "Mod", "Shrink", "Sign", "ThresholdedRelu"})};
    if (is_any_of({"ArgMax", "ArgMin", "Hardmax", "TopK"})) {
        decision.ranked_axis =
            importing::OnnxNode::of(node).integer("axis", node.op.starts_with("Arg") ? 0 : -1);
    }
    return decision;
}

class OnnxNodeContexts {
public:
    OnnxNodeContexts(const onnx::Model& model, importing::PythonHelper& python)
        : model_(model), python_(python) {}

    NodeContext operator()(const onnx::Node& node, std::span<const Value> operands,
                           const std::vector<bool>& is_used, const numerics::Settings& settings) {
        const OnnxNodeContext context = alone(node, operands);
        const bool is_exact = is_exact_in_onnx(node);
        // Such weights may be huge, and the sum that reads them allows for one rounding of each term anyway.
        const bool is_weight = node.op == "DequantizeLinear" &&
                               context.result(0).element == onnx::Type::Float &&
                               std::ranges::all_of(operands, &Value::is_constant);
        return {without_computing(context, operands),
                [=] { return own_step(meaning_of(context, is_used), is_exact, settings); },
                [=, this] { return foreign_step(python_, "onnx", with_result_types(context), is_exact); },
                is_exact,
                is_weight,
                decision_of(node)};
    }

private:
    OnnxNodeContext alone(const onnx::Node& node, std::span<const Value> operands);

    const onnx::Model& model_;
    importing::PythonHelper& python_;
    std::map<std::string, importing::ShapedModel> inferred_;  // By the bytes of what was asked.
};

OnnxNodeContext OnnxNodeContexts::alone(const onnx::Node& node, std::span<const Value> operands) {
    OnnxNodeContext context{onnx::Model{model_.ir_version, model_.opsets, onnx::Graph{.nodes = {node}}}};
    onnx::Node& own = context.model.graph.nodes.front();
    const std::vector<std::string> reads = importing::values_read_by(std::array{&node});
    // With names that go by position, the nodes of equal layers need one inference. Subgraphs keep theirs.
    const bool renames = std::ranges::none_of(node.attributes, [](const onnx::Attribute& attribute) {
        return std::holds_alternative<onnx::Graph>(attribute.value);
    });
    onnx::Graph& graph = context.model.graph;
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

    onnx::Model asked = context.model;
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
    context.inferred = &inferred_.at(encoded);
    return context;
}

}  // namespace

NodeContexts onnx_contexts(const onnx::Model& form, importing::PythonHelper& python) {
    return OnnxNodeContexts(form, python);
}

bool is_exact_in_onnx(const onnx::Node& node) {
    const bool combines = std::ranges::count(node.attributes, "reduction", &onnx::Attribute::name) > 0;
    return (importing::only_moves(node.op) && !combines) || node.op == "Constant" || node.op == "Dropout" ||
           node.op == "TopK" || (node.op.find("Sequence") != std::string::npos && node.op != "SequenceMap");
}

}  // namespace claimgate::programs
