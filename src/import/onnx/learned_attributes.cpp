#include "import/onnx/learned_attributes.hpp"

#include <algorithm>
#include <numeric>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "import/onnx/shaped_model.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::importing {
namespace {

using Attributes = std::vector<onnx::Attribute>;
using AttributeValue = onnx::Attribute::Value;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

// Past these, a list or a string of an op that we do not know is taken for data.
constexpr std::size_t longest_setting_list = 2 * max_rank;
constexpr std::size_t longest_setting_text = 64;

bool is_tree_ensemble(const onnx::Node& node) {
    return node.domain == "ai.onnx.ml" && node.op.starts_with("TreeEnsemble");
}

// Distinct and rising, so that they also serve as keys or as bounds.
std::vector<double> stand_in_numbers(std::size_t count, bool are_integers) {
    std::vector<double> numbers(count);
    for (std::size_t i = 0; i < count; ++i) {
        numbers[i] = are_integers ? static_cast<double>(i)
                                  : static_cast<double>(i + 1) / static_cast<double>(count + 1);
    }
    return numbers;
}

onnx::Tensor stand_in_tensor(DataType type, const Dims& dims) {
    std::string bytes(product(dims) * element_size(type), '\0');
    encode(type, stand_in_numbers(product(dims), !is_floating(type)),
           std::as_writable_bytes(std::span(bytes)).data(), 1);
    return {.type = onnx::type_of(type), .dims = dims, .bytes = bytes};
}

// The shape of a tree is learned too, so every ensemble becomes one split with two leaves.
Attributes one_split(const onnx::Node& node) {
    Attributes kept = node.attributes;
    std::erase_if(kept, [](const onnx::Attribute& attribute) {
        return !attribute.name.starts_with("classlabels_") && attribute.name != "n_targets" &&
               attribute.name != "aggregate_function" && attribute.name != "post_transform";
    });
    const auto add = [&](std::string name, AttributeValue value) {
        kept.push_back({std::move(name), std::move(value)});
    };
    if (node.op == "TreeEnsemble") {
        const auto splits = std::ranges::find(node.attributes, "nodes_splits", &onnx::Attribute::name);
        const auto* given =
            splits != node.attributes.end() ? std::get_if<onnx::Tensor>(&splits->value) : nullptr;
        const bool is_double = given != nullptr && given->type == onnx::Type::Double;
        const DataType type = is_double ? DataType::Double : DataType::Float;
        for (const char* name : {"tree_roots", "nodes_featureids", "nodes_truenodeids"}) {
            add(name, Dims{0});
        }
        for (const char* name : {"nodes_trueleafs", "nodes_falseleafs", "nodes_falsenodeids"}) {
            add(name, Dims{1});
        }
        add("nodes_modes", stand_in_tensor(DataType::UInt8, {1}));
        add("nodes_splits", stand_in_tensor(type, {1}));
        add("leaf_targetids", Dims{0, 0});
        add("leaf_weights", stand_in_tensor(type, {2}));
        return kept;
    }
    const std::string leaf = node.op == "TreeEnsembleClassifier" ? "class_" : "target_";
    add("nodes_treeids", Dims{0, 0, 0});
    add("nodes_nodeids", Dims{0, 1, 2});
    add("nodes_featureids", Dims{0, 0, 0});
    add("nodes_modes", Strings{"BRANCH_LEQ", "LEAF", "LEAF"});
    add("nodes_values", Floats(3));
    add("nodes_truenodeids", Dims{1, 0, 0});
    add("nodes_falsenodeids", Dims{2, 0, 0});
    add(leaf + "treeids", Dims{0, 0});
    add(leaf + "nodeids", Dims{1, 2});
    add(leaf + "ids", Dims{0, 0});
    add(leaf + "weights", Floats(2));
    return kept;
}

// The lists of classes, keys and categories that fitting collects from the data.
bool is_vocabulary(std::string_view name) {
    constexpr std::array patterns{"classlabels_*", "keys_*", "values_*",        "cats_*",
                                  "*_vocabulary",  "pool_*", "imputed_value_*", "classes_*"};
    return std::ranges::any_of(patterns, [&](const char* pattern) { return glob_matches(pattern, name); });
}

// Of the ops that ONNX and ONNX Runtime define, the others have only settings.
bool may_hold_learned_values(const onnx::Node& node) {
    constexpr std::array ops{"Clip",    "ConstantOfShape", "FusedConv", "NhwcFusedConv",   "ImageScaler",
                             "Pad",     "Scale",           "Affine",    "TfIdfVectorizer", "EPContext",
                             "Constant"};
    return (!node.domain.empty() && node.domain != "com.microsoft") || node.op.starts_with("QOrdered") ||
           std::ranges::count(ops, node.op) > 0;
}

std::optional<AttributeValue> stand_in_for(const onnx::Node& node, const onnx::Tensor& tensor,
                                           const FormulaNumbers& formula_numbers) {
    const OnnxValue value{.element = tensor.type, .bytes = tensor.bytes};
    const std::vector<double> numbers = value.numbers().value_or(std::vector<double>());
    // An integer that is spread over a shape is itself often an extent.
    if (node.op == "ConstantOfShape" &&
        (!is_floating(value.type()) ||
         (numbers.size() == 1 && formula_numbers.contains(numbers[0], value.type())))) {
        return std::nullopt;
    }
    return numbers.empty() ? AttributeValue(onnx::EncodedAttribute())
                           : stand_in_tensor(value.type(), *tensor.dims);
}

// Nothing if the attribute is a setting.
std::optional<AttributeValue> stand_in_for(const onnx::Node& node, const onnx::Attribute& attribute,
                                           const FormulaNumbers& formula_numbers) {
    using Result = std::optional<AttributeValue>;
    const Result none_known = onnx::EncodedAttribute();
    const auto is_of_a_formula = [&](float number) {
        return formula_numbers.contains(number, DataType::Float);
    };
    const bool lists_data = is_vocabulary(attribute.name);
    const bool is_known_op = node.domain.empty() || node.domain == "ai.onnx.ml";
    return std::visit(
        Overloaded{[&](const float& number) -> Result {
                       const bool is_setting = is_of_a_formula(number) || attribute.name.ends_with("alpha");
                       return is_setting ? Result() : attribute.name == "min" ? -0.5F : 0.5F;
                   },
                   [&](const Floats& numbers) -> Result {
                       const bool are_settings = attribute.name == "activation_params" &&
                                                 (OnnxNode::of(node).text("activation", "") != "Clip" ||
                                                  std::ranges::all_of(numbers, is_of_a_formula));
                       const std::vector<double> others = stand_in_numbers(numbers.size(), false);
                       return are_settings ? Result() : Floats(others.begin(), others.end());
                   },
                   [&](const Dims& numbers) -> Result {
                       if (lists_data) {
                           return to_integers(stand_in_numbers(numbers.size(), true));
                       }
                       return is_known_op || numbers.size() <= longest_setting_list ? Result() : none_known;
                   },
                   [&](const Strings& texts) -> Result {
                       Strings numbered;
                       while (lists_data && numbered.size() < texts.size()) {
                           numbered.push_back(std::to_string(numbered.size()));
                       }
                       const bool are_settings =
                           is_known_op || join(texts, "").size() <= longest_setting_text;
                       return lists_data ? Result(numbered) : (are_settings ? Result() : none_known);
                   },
                   [&](const std::string& text) {
                       return text.size() <= longest_setting_text ? Result() : none_known;
                   },
                   [&](const onnx::Tensor& tensor) { return stand_in_for(node, tensor, formula_numbers); },
                   [&](const onnx::EncodedAttribute&) { return Result(none_known); },
                   [](const auto&) { return Result(); }},
        attribute.value);
}

}  // namespace

bool forget_learned_attributes(onnx::Node& node, const FormulaNumbers& formula_numbers) {
    if (!may_hold_learned_values(node)) {
        return false;
    }
    if (is_tree_ensemble(node)) {
        node.attributes = one_split(node);
    }
    bool had_any = false;
    for (onnx::Attribute& attribute : node.attributes) {
        if (std::optional<AttributeValue> stand_in = stand_in_for(node, attribute, formula_numbers)) {
            attribute.value = std::move(*stand_in);
            had_any = true;
        }
    }
    return had_any;
}

}  // namespace claimgate::importing
