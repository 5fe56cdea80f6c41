#include "import/onnx/graphs.hpp"

#include <algorithm>

#include "import/onnx/learned.hpp"
#include "import/onnx/lowering.hpp"
#include "import/onnx/patterns.hpp"

namespace claimgate::importing {
namespace {

constexpr std::size_t most_nodes_with_a_meaning = 32;

using Nodes = std::vector<const OnnxNode*>;

std::vector<std::string> outputs_of(const onnx::Graph& graph) {
    std::vector<std::string> names(graph.outputs.size());
    std::ranges::transform(graph.outputs, names.begin(), &onnx::Tensor::name);
    return names;
}

// Without the nodes that were worked out from constants and shapes, and the further outputs that nothing
// uses.
OnnxBody working_part(const ShapedModel& model, const onnx::Graph& graph) {
    OnnxBody all{.outputs = outputs_of(graph)};
    std::ranges::transform(graph.nodes, std::back_inserter(all.nodes), OnnxNode::of);
    const DataFlow flow(all);
    OnnxBody working{.outputs = all.outputs};
    for (OnnxNode node : all.nodes) {
        for (std::size_t index = 1; index < node.outputs.size(); ++index) {
            node.outputs[index] = flow.is_used(node.outputs[index]) ? node.outputs[index] : "";
        }
        while (!node.outputs.empty() && node.outputs.back().empty()) {
            node.outputs.pop_back();
        }
        // A node gives a weight only by renaming one, as exporters do where two are equal.
        if (!node.outputs.empty() && !model[node.outputs.front()].bytes &&
            !model[node.outputs.front()].is_weight) {
            working.nodes.push_back(std::move(node));
        }
    }
    return working;
}

// Such as "ConvAddRelu".
std::string title_of(const Nodes& nodes) {
    std::string title;
    for (const OnnxNode* node : nodes) {
        if (node->op == fused_attention || node->op == fused_rotation) {
            title += node->op == fused_attention ? "Attention" : "RotaryEmbedding";
        } else if (node->op != "DequantizeLinear" || nodes.size() == 1 || title.empty()) {
            title += node->op.substr(node->op.rfind('.') + 1);
        }
    }
    return title;
}

Candidate case_with_a_meaning(const ShapedModel& model, const Nodes& nodes, const OnnxExcerpt& excerpt,
                              bool with_golden_data) {
    require_expressible(!nodes.empty(), "it computes nothing from its inputs");
    require_expressible(nodes.size() <= most_nodes_with_a_meaning, "it has too many nodes for one bound");
    OnnxLowering lowering(model, with_golden_data);
    for (const OnnxNode* node : nodes) {
        const bool is_inner = std::ranges::count(excerpt.outputs, node->outputs.front()) == 0;
        node->op == "DequantizeLinear" && is_inner ? lowering.defer(*node) : lowering.add(*node);
    }
    Candidate candidate = lowering.finish(excerpt);
    candidate.title = title_of(nodes);
    return candidate;
}

// With its meaning if graphs can say that, and else opaque. Throws an Error if it can be neither.
Candidate case_of(const ShapedModel& model, const Nodes& nodes, const OnnxExcerpt& excerpt,
                  bool with_golden_data) {
    try {
        return case_with_a_meaning(model, nodes, excerpt, with_golden_data);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is evaluated node by node instead.
    } catch (const std::out_of_range&) {  // NOLINT(bugprone-empty-catch): its inputs have too few axes.
    }
    const bool is_named_by_its_ops = !nodes.empty() && (!excerpt.is_whole || nodes.size() == 1);
    return opaque_case(model, excerpt, is_named_by_its_ops ? title_of(nodes) : "Model", with_golden_data);
}

// Of a node that has no meaning. Most of ONNX's own ops take a few steps for each element. Nothing for the
// others, and where dims are not known.
std::optional<double> arithmetic_by_elements(const ShapedModel& model, const OnnxNode& node) {
    constexpr std::array heavy{
        "*.*", "*Attention*", "*Conv*", "*MatMul*",          "Det", "DFT",  "Einsum",      "Gemm",
        "GRU", "LSTM",        "Loop",   "NonMaxSuppression", "RNN", "Scan", "SequenceMap", "STFT"};
    if (only_moves(node.op)) {
        return 0;
    }
    if (std::ranges::any_of(heavy, [&](const char* pattern) { return glob_matches(pattern, node.op); })) {
        return std::nullopt;
    }
    std::int64_t most = 0;
    for (const auto* names : {&node.inputs, &node.outputs}) {
        for (const std::string& name : *names) {
            if (!name.empty() && !model[name].dims) {
                return std::nullopt;
            }
            most = std::max(most, product(model[name].dims.value_or(Dims())));
        }
    }
    return static_cast<double>(most);
}

class ModelWalk {
public:
    ModelWalk(const ShapedModel& model, const std::string& origin, Findings& findings)
        : model_(model), origin_(origin), findings_(findings) {}

    void walk(const onnx::Graph& graph) {
        const OnnxBody body = working_part(model_, graph);
        findings_.constant_nodes += graph.nodes.size() - body.nodes.size();
        for (const OnnxNode& node : body.nodes) {
            add_and_count(node);
            for (const onnx::Attribute& attribute : node.sources.front()->attributes) {
                if (const auto* inner = std::get_if<onnx::Graph>(&attribute.value)) {
                    walk(*inner);
                }
            }
        }
        const Rewritten rewritten = with_patterns_fused(model_, body);
        for (const OnnxNode& node : rewritten.fused) {
            add_if_possible({&node});
        }
        for (const Nodes& chain : fusion_chains(model_, rewritten.body)) {
            add_if_possible(chain);
        }
    }

private:
    const Candidate& add(const Nodes& nodes) {
        OnnxExcerpt excerpt;
        for (const OnnxNode* node : nodes) {
            excerpt.nodes.insert(excerpt.nodes.end(), node->sources.begin(), node->sources.end());
            for (const std::string& output : node->outputs) {
                require_expressible(model_[output].fault.empty(), model_[output].fault);
            }
        }
        std::ranges::remove_copy(nodes.back()->outputs, std::back_inserter(excerpt.outputs), std::string());
        Candidate& candidate = findings_.candidates.emplace_back(case_of(model_, nodes, excerpt, false));
        candidate.node = model_[excerpt.outputs.front()].label;
        candidate.origin = sformat("{}, node {}", origin_, candidate.node);
        return candidate;
    }

    void add_and_count(const OnnxNode& node) {
        std::optional<double> arithmetic = arithmetic_by_elements(model_, node);
        try {
            const Candidate& made = add({&node});
            const bool has_meaning = !made.title.empty() && !only_moves(node.op);
            arithmetic = has_meaning ? made.arithmetic : arithmetic;
            findings_.count({1, arithmetic.value_or(0)});
        } catch (const Error& reason) {
            ++findings_.left_out[{node.op, reason.cause()}];
            findings_.arithmetic_left_out += arithmetic.value_or(0);
        }
        findings_.ops_of_unknown_size += arithmetic ? 0 : 1;
    }

    // Its nodes are counted by themselves, with the same reason if they too are left out.
    bool add_if_possible(const Nodes& nodes) {
        try {
            add(nodes);
            return true;
        } catch (const Error&) {
            return false;
        }
    }

    const ShapedModel& model_;
    const std::string& origin_;
    Findings& findings_;
};

// Stored outputs then say nothing about another run. A Dropout's further inputs are its ratio, and whether it
// is in training.
bool is_random(const ShapedModel& test, const OnnxNode& node) {
    const auto is_zero = [&](std::size_t index) {
        return node.has_input(index) && test[node.inputs[index]].numbers() == std::vector<double>{0};
    };
    return node.op.starts_with("Random") || node.op == "Bernoulli" || node.op == "Multinomial" ||
           (node.op == "Dropout" && node.has_input(2) && !is_zero(1) && !is_zero(2));
}

OnnxExcerpt all_of(const ShapedModel& model) {
    OnnxExcerpt whole{.outputs = outputs_of(model.form.graph), .is_whole = true};
    for (const onnx::Node& node : model.form.graph.nodes) {
        whole.nodes.push_back(&node);
    }
    return whole;
}

// It pins the engine's optimiser and partitioner, which no node by itself does.
void add_whole_model(ShapedModel model, const std::string& origin, const UserFiles& files,
                     Findings& findings) {
    forget_learned_values(model, !files.weights.empty());
    OnnxExcerpt whole = all_of(model);
    whole.files = files;
    try {
        Candidate& candidate = findings.candidates.emplace_back(opaque_case(model, whole, "Model", false));
        candidate.origin = origin;
        const auto& inputs = model.form.graph.inputs;
        candidate.id_stem =
            "whole_" + (inputs.empty() ? "" : join(model[inputs.front().name].dims.value_or(Dims()), "x"));
    } catch (const Error& reason) {
        findings.remarks.push_back(sformat("{} as a whole is left out, because {}", origin, reason.cause()));
    }
}

}  // namespace

void find_in_model(ShapedModel model, const std::string& origin, const UserFiles& files, Findings& findings) {
    ShapedModel in_parts = model;
    forget_learned_values(in_parts);
    ModelWalk(in_parts, origin, findings).walk(in_parts.form.graph);
    if (model.form.graph.nodes.size() > 1) {
        add_whole_model(std::move(model), origin, files, findings);
    }
}

void find_in_test(const ShapedModel& test, const std::string& name, Findings& findings) {
    const OnnxBody body = working_part(test, test.form.graph);
    const Rewritten rewritten = with_patterns_fused(test, body);
    Nodes all;
    for (const OnnxNode& node : rewritten.body.nodes) {
        all.push_back(&node);
    }
    try {
        require_expressible(
            std::ranges::none_of(body.nodes, [&](const OnnxNode& node) { return is_random(test, node); }),
            "its results are random");
        Candidate& candidate = findings.candidates.emplace_back(case_of(test, all, all_of(test), true));
        candidate.origin = name;
        candidate.id_stem = name.starts_with("test_") ? name.substr(5) : name;
        findings.count({body.nodes.size(), candidate.arithmetic});
        findings.constant_nodes += test.form.graph.nodes.size() - body.nodes.size();
        ++findings.whole_tests;
    } catch (const Error& reason) {
        ++findings.other_tests[reason.cause()];
        ShapedModel model = test;
        forget_learned_values(model);
        ModelWalk(model, name, findings).walk(model.form.graph);
    }
}

}  // namespace claimgate::importing
