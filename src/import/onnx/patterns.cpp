#include "import/onnx/patterns.hpp"

#include <cmath>
#include <numbers>
#include <ranges>
#include <set>

#include "import/onnx/matcher.hpp"

namespace claimgate::importing {
namespace {

std::optional<Match> swish_around(const Matcher& in, const OnnxNode& sigmoid) {
    const OnnxNode* product = in.follower(&sigmoid, "Mul");
    if (product == nullptr || Matcher::other_than(sigmoid, *product) != sigmoid.inputs[0]) {
        return std::nullopt;
    }
    return Match{OnnxNode{"Swish", sigmoid.inputs}, {&sigmoid, product}};
}

// x * (1 + curve) * 0.5, with the factors in any order. The curve is the last part so far.
std::optional<Match> finish_gelu(const Matcher& in, Match match) {
    const OnnxNode& curve = *match.parts.back();
    const std::string x = match.node.inputs.front();
    const OnnxNode* sum = in.follower(&curve, "Add");
    const OnnxNode* first = in.follower(sum, "Mul");
    if (first == nullptr || !in.holds(Matcher::other_than(curve, *sum), 1)) {
        return std::nullopt;
    }
    const std::string& factor = Matcher::other_than(*sum, *first);
    if (const OnnxNode* half = in.feeder(factor, "Mul"); in.multiplicand(half, 0.5) == x) {
        match.parts.insert(match.parts.end(), {sum, half, first});
        return match;
    }
    const OnnxNode* second = in.follower(first, "Mul");
    if (second == nullptr) {
        return std::nullopt;
    }
    const std::string& last = Matcher::other_than(*first, *second);
    match.parts.insert(match.parts.end(), {sum, first, second});
    const bool fits = (factor == x && in.holds(last, 0.5)) || (last == x && in.holds(factor, 0.5));
    return fits ? std::optional(match) : std::nullopt;
}

// The curve is erf(x / sqrt(2)).
std::optional<Match> gelu_around(const Matcher& in, const OnnxNode& erf) {
    const OnnxNode* shrink = in.feeder(erf.inputs[0], "Div");
    std::optional<std::string> x;
    if (shrink != nullptr && in.holds(shrink->inputs[1], std::numbers::sqrt2)) {
        x = shrink->inputs[0];
    } else {
        shrink = in.feeder(erf.inputs[0], "Mul");
        x = in.multiplicand(shrink, std::numbers::sqrt2 / 2);
    }
    return x ? finish_gelu(in, {OnnxNode{"Gelu", {*x}}, {shrink, &erf}}) : std::nullopt;
}

// The curve is tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)).
std::optional<Match> tanh_gelu_around(const Matcher& in, const OnnxNode& tanh) {
    constexpr double cubic = 0.044715;
    const OnnxNode* outer = in.feeder(tanh.inputs[0], "Mul");
    const OnnxNode* sum =
        in.feeder(in.multiplicand(outer, std::sqrt(2 / std::numbers::pi)).value_or(""), "Add");
    for (int side = 0; sum != nullptr && side < 2; ++side) {
        const OnnxNode* term = in.feeder(sum->inputs[side], "Mul");
        const OnnxNode* cube = in.feeder(in.multiplicand(term, cubic).value_or(""), "Pow");
        if (cube != nullptr && cube->inputs[0] == sum->inputs[1 - side] && in.holds(cube->inputs[1], 3)) {
            Match match{OnnxNode{"Gelu", {cube->inputs[0]}}, {cube, term, sum, outer, &tanh}};
            match.node.attributes["approximate"].text = "tanh";
            return finish_gelu(in, match);
        }
    }
    return std::nullopt;
}

// x / sqrt(mean(x^2) + epsilon) along the last axis, maybe times a scale.
std::optional<Match> rms_norm_around(const Matcher& in, const OnnxNode& root) {
    const OnnxNode* sum = in.feeder(root.inputs[0], "Add");
    if (sum == nullptr) {
        return std::nullopt;
    }
    const int side = in.scalar(sum->inputs[0]) ? 1 : 0;
    const OnnxNode* mean = in.flow.maker(sum->inputs[side], "ReduceMean");
    const OnnxNode* square =
        in.before(mean, "Pow") != nullptr ? in.before(mean, "Pow") : in.before(mean, "Mul");
    if (mean == nullptr || square == nullptr || square->inputs.size() != 2 ||
        !in.scalar(sum->inputs[1 - side])) {
        return std::nullopt;
    }
    const std::string& x = square->inputs[0];
    Dims rows = in.dims(x);
    const Dims row = rows.empty() ? rows : with_rank({std::exchange(rows.back(), 1)}, rows.size());
    const OnnxNode* inverse =
        is_one_of(in.flow.only_user(root), {"Reciprocal"}) ? in.flow.only_user(root) : nullptr;
    const OnnxNode* last = inverse != nullptr ? in.follower(inverse, "Mul") : in.follower(&root, "Div");
    if (last == nullptr || row.empty() || in.dims(mean->outputs[0]) != rows ||
        !(square->op == "Pow" ? in.holds(square->inputs[1], 2) : square->inputs[1] == x) ||
        (inverse != nullptr ? Matcher::other_than(*inverse, *last) : last->inputs[0]) != x) {
        return std::nullopt;
    }
    Match match{OnnxNode{"RMSNormalization", {x}}, {sum, &root, last}, {square, mean}};
    match.node.attributes["epsilon"].numbers = {*in.scalar(sum->inputs[1 - side])};
    if (inverse != nullptr) {
        match.parts.insert(match.parts.begin(), inverse);
    }
    const OnnxNode* scaling = in.follower(last, "Mul");
    if (scaling != nullptr && with_rank(in.dims(Matcher::other_than(*last, *scaling)), row.size()) == row) {
        match.node.inputs.push_back(Matcher::other_than(*last, *scaling));
        match.parts.push_back(scaling);
    }
    return match;
}

std::optional<Match> pattern_around(const Matcher& in, const OnnxNode& node) {
    using Finder = std::optional<Match> (*)(const Matcher&, const OnnxNode&);
    static const std::map<std::string_view, Finder> finders{
        {"Erf", gelu_around},          {"Neg", rotation_around},  {"Sigmoid", swish_around},
        {"Softmax", attention_around}, {"Sqrt", rms_norm_around}, {"Tanh", tanh_gelu_around}};
    const auto finder = finders.find(node.op);
    return finder != finders.end() && node.inputs.size() == 1 && node.outputs.size() == 1
               ? finder->second(in, node)
               : std::nullopt;
}

OnnxNode standing_for(const Match& match) {
    // A body's nodes lie in the order in which they run.
    std::set<const OnnxNode*> all(match.parts.begin(), match.parts.end());
    all.insert(match.shared.begin(), match.shared.end());
    OnnxNode node = match.node;
    node.outputs = match.parts.back()->outputs;
    for (const OnnxNode* part : all) {
        node.sources.push_back(part->sources.front());
    }
    return node;
}

void remove_unused(OnnxBody& body) {
    std::set<std::string> needed(body.outputs.begin(), body.outputs.end());
    std::vector<OnnxNode> kept;
    for (OnnxNode& node : std::views::reverse(body.nodes)) {
        if (std::ranges::any_of(node.outputs,
                                [&](const std::string& name) { return needed.contains(name); })) {
            std::ranges::copy(reads_of(node), std::inserter(needed, needed.end()));
            kept.push_back(std::move(node));
        }
    }
    body.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

// Empty unless all of the node's operands are dequantised.
std::vector<const OnnxNode*> quantised_chain(const DataFlow& flow, const OnnxNode& head) {
    std::set<const OnnxNode*> sources;
    for (const std::string& input : head.inputs) {
        sources.insert(flow.maker(input, "DequantizeLinear"));
    }
    if (sources.contains(nullptr) || sources.empty() || head.op == "BatchNormalization") {
        return {};
    }
    std::vector chain(sources.begin(), sources.end());
    chain.push_back(&head);
    if (const OnnxNode* next = flow.only_user(head); is_one_of(next, {"QuantizeLinear"})) {
        chain.push_back(next);
    }
    return chain;
}

}  // namespace

Rewritten with_patterns_fused(const ShapedModel& model, const OnnxBody& body) {
    const Matcher matcher(model, body);
    std::set<const OnnxNode*> covered;
    std::map<const OnnxNode*, OnnxNode> replacements;
    for (const OnnxNode& node : body.nodes) {
        const std::optional<Match> match = pattern_around(matcher, node);
        if (match && std::ranges::none_of(match->parts,
                                          [&](const OnnxNode* part) { return covered.contains(part); })) {
            covered.insert(match->parts.begin(), match->parts.end());
            replacements.emplace(match->parts.back(), standing_for(*match));
        }
    }
    Rewritten rewritten{OnnxBody{.outputs = body.outputs}};
    for (const OnnxNode& node : body.nodes) {
        const auto replacement = replacements.find(&node);
        rewritten.body.nodes.push_back(
            replacement != replacements.end() ? rewritten.fused.emplace_back(replacement->second) : node);
    }
    remove_unused(rewritten.body);
    return rewritten;
}

std::vector<std::vector<const OnnxNode*>> fusion_chains(const ShapedModel& model, const OnnxBody& body) {
    const DataFlow flow(body);
    std::vector<std::vector<const OnnxNode*>> chains;
    for (const OnnxNode& head : body.nodes) {
        if (!is_one_of(&head, {"Conv", "ConvTranspose", "Gemm", "MatMul", "BatchNormalization"})) {
            continue;
        }
        if (std::vector<const OnnxNode*> quantised = quantised_chain(flow, head); !quantised.empty()) {
            chains.push_back(std::move(quantised));
            continue;
        }
        std::vector chain{&head};
        const auto extend = [&](std::initializer_list<std::string_view> ops) {
            const OnnxNode* next = flow.only_user(*chain.back());
            if (is_one_of(next, ops) && next->outputs.size() == 1 &&
                model[next->outputs[0]].dims == model[head.outputs[0]].dims) {
                chain.push_back(next);
                chains.push_back(chain);
            }
        };
        extend({"BatchNormalization"});
        extend({"Add"});
        extend({"Add"});
        extend({"Clip", "Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Relu", "Selu",
                "Sigmoid", "Softplus", "Swish", "Tanh"});
    }
    return chains;
}

}  // namespace claimgate::importing
