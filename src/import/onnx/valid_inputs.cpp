#include "import/onnx/valid_inputs.hpp"

#include <algorithm>
#include <set>

#include "tensor/number_format.hpp"

namespace claimgate::importing {
namespace {

using OpNames = std::set<std::string_view>;

// Their results hold the values of their first input.
const OpNames passing_on{"Concat",   "Expand",   "Flatten",   "Gather",    "GatherElements",
                         "GatherND", "Identity", "Reshape",   "Slice",     "Split",
                         "Squeeze",  "Tile",     "Transpose", "Unsqueeze", "Cast"};
// Any small positive integer suits each of their inputs.
const OpNames calculating{"Abs",
                          "Add",
                          "BitShift",
                          "BitwiseAnd",
                          "BitwiseNot",
                          "BitwiseOr",
                          "BitwiseXor",
                          "Clip",
                          "Concat",
                          "Div",
                          "Equal",
                          "Greater",
                          "GreaterOrEqual",
                          "Less",
                          "LessOrEqual",
                          "MatMul",
                          "Max",
                          "Min",
                          "Mod",
                          "Mul",
                          "Neg",
                          "Pow",
                          "PRelu",
                          "QGemm",
                          "QLinearConv",
                          "QLinearConvTranspose",
                          "Sub",
                          "Where"};
// Zero suits each of their integer inputs.
const OpNames indexing{"ArrayFeatureExtractor",     "MatMulNBits",          "RoiAlign",        "Scatter",
                       "EmbedLayerNormalization",   "GatherBlockQuantized", "GatherElements",  "GatherND",
                       "NegativeLogLikelihoodLoss", "RotaryEmbedding",      "ScatterElements", "ScatterND",
                       "SoftmaxCrossEntropyLoss"};
// Their first input is a setting too.
const OpNames generating{"BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow",
                         "Loop",           "MelWeightMatrix", "Range"};
// Their further inputs are settings, even in floating point.
const OpNames with_real_settings{"Dropout", "NonMaxSuppression", "OneHot", "Range", "Resize", "Upsample"};

using Use = ValidInputs::Use;

// The rows of the table that this use looks up, if it is a lookup.
std::optional<std::int64_t> rows_looked_up(const ShapedModel& model, const Use& use) {
    const std::string& op = use.node.sources.front()->op;
    const bool embeds = op == "EmbedLayerNormalization" && use.index < 1;
    if (!embeds && (op != "Gather" || use.index != 1)) {
        return std::nullopt;
    }
    const Dims table = model[use.node.inputs.at(embeds ? 2 : 0)].dims.value_or(Dims());
    const std::int64_t axis = use.node.integer("axis", 0);
    const std::int64_t from_start = axis < 0 ? axis + std::ssize(table) : axis;
    return from_start >= 0 && from_start < std::ssize(table) ? table[from_start] : 1;
}

std::optional<ValidValues> valid_integers(const ShapedModel& model, const std::vector<Use>& uses) {
    constexpr std::int64_t small = 8;
    std::int64_t low = 0;
    std::optional<std::int64_t> high;
    const auto at_most = [&](std::int64_t most) { high = std::min(high.value_or(most), most); };
    for (const Use& use : uses) {
        const std::string& op = use.node.sources.front()->op;
        if (const auto rows = rows_looked_up(model, use)) {
            at_most(*rows - 1);
        } else if (indexing.contains(op)) {
            at_most(0);
        } else if (op == "Div" || op == "Mod" || op == "Pow" || op == "BitShift") {
            low = 1;
        } else if (!calculating.contains(op) && (use.index > 0 || generating.contains(op))) {
            return std::nullopt;
        }
    }
    if (low > high.value_or(small)) {
        return std::nullopt;
    }
    return ValidValues{std::pair(static_cast<double>(low), static_cast<double>(high.value_or(small)))};
}

bool is_a_product(const std::string& op) {
    return std::ranges::any_of(
        std::array{"*Attention", "*Conv*", "Einsum", "*Gemm", "GRU", "LSTM", "*MatMul", "RNN"},
        [&](const char* pattern) { return glob_matches(pattern, op); });
}

// Weights that keep a layer's results about as large as its inputs.
ValidValues scaled_by_fan_in(const Dims& dims, const OnnxNode& reader) {
    const bool has_outputs_first = dims.size() > 2 ? reader.op != "MatMul" : reader.integer("transB", 0) != 0;
    const std::int64_t fan_in = has_outputs_first ? product(dims) / dims.front() : dims.end()[-2];
    const double reach = std::sqrt(3 / static_cast<double>(fan_in));
    return {std::pair(-reach, reach)};
}

ValidValues valid_reals(const OnnxValue& value, const Use& use, bool is_in_a_model) {
    const std::string& op = use.node.op;
    const auto is_any_of = [&](const OpNames& ops) { return ops.contains(op); };
    if (op == "BatchNormalization" && use.index == 4) {
        return {std::pair(0.5, 1.5)};
    }
    if (is_in_a_model) {
        return value.is_weight && value.dims->size() >= 2 && is_a_product(op)
                   ? scaled_by_fan_in(*value.dims, use.node)
                   : ValidValues();
    }
    if (op == "Acosh" || (op == "Pow" && use.index == 0)) {
        return {std::pair(1.0, 4.0)};
    }
    if (is_any_of({"IsInf", "IsNaN"})) {
        return {.listed = {std::nan(""), 0.5, infinity, 0, -infinity}};
    }
    // ONNX and its runtimes differ on how a fraction becomes an index. And none should become zero.
    if (is_any_of({"Cast", "CastLike", "OneHot"})) {
        return {.listed = {1, 0, 3, 2, 7, 1, 5}};
    }
    if (is_any_of({"Round", "Shrink", "ThresholdedRelu", "ai.onnx.ml.Binarizer"})) {
        return {std::pair(-4.0, 4.0)};
    }
    return {};
}

}  // namespace

ValidInputs::ValidInputs(const ShapedModel& model, std::span<const onnx::Node* const> nodes) : model_(model) {
    for (const onnx::Node* node : nodes) {
        for (std::size_t index = 0; index < node->inputs.size() && !node->outputs.empty(); ++index) {
            readers_.emplace(node->inputs[index], std::pair(nodes_.size(), index));
        }
        nodes_.push_back(OnnxNode::of(*node));
    }
}

// Of the input, and of the values that pass it on, in the order of the nodes.
std::vector<Use> ValidInputs::uses_of(const std::string& input) const {
    std::set<std::pair<std::size_t, std::size_t>> places;
    for (std::vector<std::string> copies{input}; !copies.empty();) {
        auto [reader, end] = readers_.equal_range(copies.back());
        for (copies.pop_back(); reader != end; ++reader) {
            const onnx::Node& node = *nodes_[reader->second.first].sources.front();
            if (reader->second.second > 0 || !passing_on.contains(node.op)) {
                places.insert(reader->second);
            } else if (is_floating(model_[node.outputs[0]].type()) == is_floating(model_[input].type())) {
                std::ranges::remove_copy(node.outputs, std::back_inserter(copies), "");
            }
        }
    }
    std::vector<Use> uses;
    uses.reserve(places.size());
    for (const auto& [node, index] : places) {
        uses.push_back({nodes_[node], index});
    }
    return uses;
}

std::optional<ValidValues> ValidInputs::of(const std::string& input) const {
    const OnnxValue& value = model_[input];
    const auto is_named = [&](std::string_view word) {
        return lowercase(value.label).find(word) != std::string::npos;
    };
    const bool is_wide = value.type() == DataType::Int32 || value.type() == DataType::Int64;
    // In a whole model, what is computed from these is beyond what we follow.
    if (nodes_.size() > 1 && !value.is_constant && !is_floating(value.type())) {
        if (is_named("mask")) {
            return ValidValues{std::pair(1.0, 1.0)};
        }
        if (is_named("position") || is_named("token_type") || is_named("segment")) {
            return ValidValues{std::pair(0.0, 0.0)};
        }
    }
    const std::vector<Use> uses = uses_of(input);
    if (is_wide) {
        return valid_integers(model_, uses);
    }
    if (nodes_.size() > 1 && value.is_weight &&
        (value.type() == DataType::Int8 || value.type() == DataType::UInt8)) {
        return ValidValues{std::pair(format_of(value.type()).lowest, format_of(value.type()).largest)};
    }
    const bool is_a_setting = std::ranges::any_of(uses, [](const Use& use) {
        return with_real_settings.contains(use.node.op) &&
               (use.index > 0 || generating.contains(use.node.op));
    });
    if (is_a_setting) {
        return std::nullopt;
    }
    return is_floating(value.type()) && !uses.empty() ? valid_reals(value, uses.front(), nodes_.size() > 1)
                                                      : ValidValues();
}

}  // namespace claimgate::importing
