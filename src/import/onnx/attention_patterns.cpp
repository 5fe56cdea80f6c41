// Attention and rotary embeddings, as exporters spell them in pieces.
#include <numeric>

#include "import/onnx/matcher.hpp"
#include "import/onnx/patterns.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::importing {
namespace {

// Steps back over multiplications and divisions by constants, and gathers them into `scale`.
std::string unscaled(const Matcher& in, std::string value, double& scale, Match& match) {
    for (;;) {
        const OnnxNode* division = in.feeder(value, "Div");
        const OnnxNode* node = division != nullptr ? division : in.feeder(value, "Mul");
        const int side = node == nullptr || division != nullptr || in.scalar(node->inputs[1]) ? 1 : 0;
        const std::optional<double> factor = node != nullptr ? in.scalar(node->inputs[side]) : std::nullopt;
        if (!factor || in.dims(node->inputs[1 - side]) != in.dims(value)) {
            return value;
        }
        scale = division != nullptr ? scale / *factor : scale * *factor;
        match.parts.push_back(node);
        value = node->inputs[1 - side];
    }
}

// The nodes, last first, that repeat each head of [batch, head, position, feature] to make `wanted`.
std::vector<const OnnxNode*> repeating_heads(const Matcher& in, const std::string& value,
                                             const Dims& wanted) {
    const OnnxNode* merging = in.flow.maker(value, "Reshape");
    const OnnxNode* expand =
        merging != nullptr ? in.before(merging, "Expand") : in.flow.maker(value, "Expand");
    const OnnxNode* opening = in.before(expand, "Unsqueeze");
    opening = opening != nullptr ? opening : in.before(expand, "Reshape");
    if (expand == nullptr || opening == nullptr || !opening->has_input(0)) {
        return {};
    }
    const Dims own = in.dims(opening->inputs[0]);
    if (own.size() != 4 || wanted.size() != 4 || own[1] == 0 ||
        in.dims(opening->outputs[0]) != Dims{own[0], own[1], 1, own[2], own[3]} ||
        in.dims(expand->outputs[0]) != Dims{wanted[0], own[1], wanted[1] / own[1], wanted[2], wanted[3]} ||
        wanted != Dims{own[0], wanted[1] / own[1] * own[1], own[2], own[3]}) {
        return {};
    }
    return merging != nullptr ? std::vector{merging, expand, opening} : std::vector{expand, opening};
}

// The nodes, last first, that swap the last two axes by way of three axes.
std::vector<const OnnxNode*> swapping_by_matrices(const Matcher& in, const std::string& value,
                                                  const Dims& unswapped) {
    const OnnxNode* last = in.flow.maker(value, "Reshape");
    const OnnxNode* swap = in.before(last, "Transpose");
    const OnnxNode* first = in.before(swap, "Reshape");
    if (first == nullptr || !first->has_input(0) || swap->integers("perm") != Dims{0, 2, 1}) {
        return {};
    }
    const Dims matrices = in.dims(first->outputs[0]);
    const bool fits =
        matrices.size() == 3 && std::equal(matrices.begin() + 1, matrices.end(), unswapped.end() - 2) &&
        (in.dims(first->inputs[0]) == unswapped || !repeating_heads(in, first->inputs[0], unswapped).empty());
    return fits ? std::vector{last, swap, first} : std::vector<const OnnxNode*>();
}

// Adds an operand. It steps back over what strides and grouped heads can say instead.
void add_operand(const Matcher& in, Match& match, const std::string& name, std::string value, double& scale) {
    value = name == "v" ? value : unscaled(in, value, scale, match);
    const auto step_back = [&](const std::vector<const OnnxNode*>& nodes) {
        match.shared.insert(match.shared.end(), nodes.begin(), nodes.end());
        value = nodes.empty() ? value : nodes.back()->inputs[0];
        return !nodes.empty();
    };
    Dims dims = in.dims(value);
    bool is_swapped = name == "k";
    if (is_swapped) {
        std::iter_swap(dims.rbegin(), dims.rbegin() + 1);
        const OnnxNode* plain = in.flow.maker(value, "Transpose");
        const bool is_plain =
            plain != nullptr && plain->has_input(0) && plain->integers("perm") == Dims{0, 1, 3, 2};
        is_swapped = !step_back(is_plain ? std::vector{plain} : swapping_by_matrices(in, value, dims));
    }
    if (name != "q" && !is_swapped) {
        step_back(repeating_heads(in, value, dims));
    }
    std::vector<double> order(dims.size());
    std::iota(order.begin(), order.end(), 0);
    const OnnxNode* transpose = in.flow.maker(value, "Transpose");
    if (transpose != nullptr && transpose->has_input(0) && transpose->attributes.contains("perm") &&
        std::ranges::is_permutation(transpose->attributes.at("perm").numbers, order) &&
        in.dims(transpose->inputs[0]).size() == order.size()) {
        order = transpose->attributes.at("perm").numbers;
        step_back({transpose});
    }
    if (is_swapped) {
        std::iter_swap(order.rbegin(), order.rbegin() + 1);
    }
    match.node.inputs.push_back(value);
    match.node.attributes[name].numbers = order;
}

bool is_causal_mask(const Matcher& in, const std::string& mask, const Dims& scores) {
    const std::vector<double> values = in.numbers(mask);
    const Dims matrix(scores.end() - 2, scores.end());
    bool is_causal = !values.empty() && with_rank(in.dims(mask), 4) == with_rank(matrix, 4);
    for (std::int64_t i = 0; is_causal && i < std::ssize(values); ++i) {
        is_causal = values[i] == (i % matrix[1] <= i / matrix[1] ? 0 : -infinity);
    }
    return is_causal;
}

void add_mask(const Matcher& in, Match& match, const std::string& mask, const Dims& scores) {
    const OnnxNode* choice = in.flow.maker(mask, "Where");
    if (is_causal_mask(in, mask, scores)) {
        match.node.attributes["is_causal"].numbers = {1};
    } else if (choice != nullptr && choice->inputs.size() == 3 && in.holds(choice->inputs[1], 0) &&
               in.holds(choice->inputs[2], -infinity)) {
        match.node.inputs.push_back(choice->inputs[0]);
        match.shared.push_back(choice);
    } else {
        match.node.inputs.push_back(mask);
    }
}

// The softmax, and then the nodes that turn a row with no key into zeros, if it has them.
std::vector<const OnnxNode*> with_its_guard(const Matcher& in, const OnnxNode& softmax) {
    const std::vector<const OnnxNode*>& users = in.flow.users(softmax);
    const bool is_guarded = users.size() == 2 && is_one_of(users[0], {"IsNaN"}) &&
                            is_one_of(users[1], {"Where"}) && in.flow.only_user(*users[0]) == users[1] &&
                            users[1]->inputs.size() == 3 && in.holds(users[1]->inputs[1], 0) &&
                            users[1]->inputs[2] == softmax.outputs[0];
    return is_guarded ? std::vector{&softmax, users[0], users[1]} : std::vector{&softmax};
}

bool have_same_batches(const Matcher& in, std::initializer_list<std::string> values) {
    const Dims first = in.dims(*values.begin());
    return first.size() >= 2 && first.size() <= 4 &&
           std::ranges::all_of(values, [&](const std::string& name) {
               const Dims dims = in.dims(name);
               return dims.size() == first.size() && std::equal(first.begin(), first.end() - 2, dims.begin());
           });
}

// Whether the node takes the first or the second half of the last axis of x.
bool slices_half(const Matcher& in, const OnnxNode* slice, const std::string& x, int which) {
    Dims half = in.dims(x);
    if (slice == nullptr || !slice->has_input(1) || slice->inputs[0] != x || half.empty() ||
        half.back() % 2 != 0) {
        return false;
    }
    half.back() /= 2;
    return in.dims(slice->outputs[0]) == half &&
           in.holds(slice->inputs[1], static_cast<double>(which * half.back())) &&
           (!slice->has_input(4) || in.holds(slice->inputs[4], 1));
}

// The Cos or the Sin that makes a value, through reshapes. Adds them all to `shared`.
const OnnxNode* wave_behind(const Matcher& in, std::string value, std::string_view op, Match& match) {
    for (;;) {
        const OnnxNode* reshape = in.flow.maker(value, "Unsqueeze");
        reshape = reshape != nullptr ? reshape : in.flow.maker(value, "Reshape");
        const OnnxNode* node = reshape != nullptr ? reshape : in.flow.maker(value, op);
        if (node == nullptr || !node->has_input(0)) {
            return nullptr;
        }
        match.shared.push_back(node);
        if (reshape == nullptr) {
            return node;
        }
        value = node->inputs[0];
    }
}

}  // namespace

// softmax(q * k * scale + mask) * v.
std::optional<Match> attention_around(const Matcher& in, const OnnxNode& softmax) {
    const std::vector<const OnnxNode*> weights = with_its_guard(in, softmax);
    const OnnxNode* last = in.follower(weights.back(), "MatMul");
    const Dims dims = in.dims(softmax.inputs[0]);
    const std::int64_t axis = softmax.integer("axis", in.model.opset() < 13 ? 1 : -1);
    if (last == nullptr || last->inputs[0] != weights.back()->outputs[0] ||
        (axis != -1 && axis != std::ssize(dims) - 1)) {
        return std::nullopt;
    }
    const OnnxNode* masking = in.feeder(softmax.inputs[0], "Add");
    for (const int side : {0, 1}) {
        Match match{OnnxNode{.op = std::string(fused_attention)}, weights};
        double scale = 1;
        const std::string scores =
            unscaled(in, masking != nullptr ? masking->inputs[side] : softmax.inputs[0], scale, match);
        const OnnxNode* first = in.feeder(scores, "MatMul");
        if (first == nullptr || in.dims(scores) != dims ||
            !have_same_batches(in, {scores, first->inputs[0], first->inputs[1], last->inputs[1]})) {
            continue;
        }
        add_operand(in, match, "q", first->inputs[0], scale);
        add_operand(in, match, "k", first->inputs[1], scale);
        add_operand(in, match, "v", last->inputs[1], scale);
        match.node.attributes["scale"].numbers = {scale};
        if (masking != nullptr) {
            add_mask(in, match, masking->inputs[1 - side], dims);
            match.parts.push_back(masking);
        }
        match.parts.insert(match.parts.end(), {first, last});
        return scale != 0 ? std::optional(match) : std::nullopt;
    }
    return std::nullopt;
}

// x * cos(angles) + concat(-second half of x, first half of x) * sin(angles).
std::optional<Match> rotation_around(const Matcher& in, const OnnxNode& negation) {
    const OnnxNode* second = in.before(&negation, "Slice");
    const OnnxNode* joined = in.flow.only_user(negation);
    if (second == nullptr || !second->has_input(0) || !is_one_of(joined, {"Concat"}) ||
        joined->inputs.size() != 2 || joined->inputs[0] != negation.outputs[0]) {
        return std::nullopt;
    }
    const std::string& x = second->inputs[0];
    const OnnxNode* first = in.flow.maker(joined->inputs[1], "Slice");
    const OnnxNode* turned = in.follower(joined, "Mul");
    const OnnxNode* sum = in.follower(turned, "Add");
    const OnnxNode* kept = sum != nullptr ? in.feeder(Matcher::other_than(*turned, *sum), "Mul") : nullptr;
    if (kept == nullptr || !slices_half(in, first, x, 0) || !slices_half(in, second, x, 1) ||
        in.dims(joined->outputs[0]) != in.dims(x) || std::ranges::count(kept->inputs, x) != 1) {
        return std::nullopt;
    }
    Match match{
        OnnxNode{.op = std::string(fused_rotation)}, {&negation, joined, turned, kept, sum}, {first, second}};
    const std::string& cosines = kept->inputs[kept->inputs[0] == x ? 1 : 0];
    const std::string& sines = Matcher::other_than(*joined, *turned);
    const OnnxNode* cosine = wave_behind(in, cosines, "Cos", match);
    const OnnxNode* sine = wave_behind(in, sines, "Sin", match);
    const Dims angles = in.dims(cosines);
    if (cosine == nullptr || sine == nullptr || cosine->inputs != sine->inputs || angles != in.dims(sines)) {
        return std::nullopt;
    }
    match.node.inputs = {x, cosine->inputs[0]};
    match.node.attributes["angles"].numbers = {angles.begin(), angles.end()};
    return match;
}

}  // namespace claimgate::importing
