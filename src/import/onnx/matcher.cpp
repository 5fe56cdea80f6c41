#include "import/onnx/matcher.hpp"

#include "tensor/number_format.hpp"

namespace claimgate::importing {
namespace {

bool is_binary(const OnnxNode* node, std::string_view op) {
    return is_one_of(node, {op}) && node->inputs.size() == 2 && node->outputs.size() == 1 &&
           node->attributes.empty();
}

}  // namespace

const OnnxNode* Matcher::feeder(const std::string& value, std::string_view op) const {
    const OnnxNode* node = flow.maker(value, op);
    return is_binary(node, op) && flow.only_user(*node) != nullptr ? node : nullptr;
}

const OnnxNode* Matcher::follower(const OnnxNode* node, std::string_view op) const {
    const OnnxNode* user = node != nullptr ? flow.only_user(*node) : nullptr;
    return is_binary(user, op) ? user : nullptr;
}

std::vector<double> Matcher::numbers(const std::string& name) const {
    return model[name].is_constant ? model[name].numbers().value_or(std::vector<double>())
                                   : std::vector<double>();
}

std::optional<double> Matcher::scalar(const std::string& name) const {
    const std::vector<double> known = product(dims(name)) == 1 ? numbers(name) : std::vector<double>();
    return known.size() == 1 ? std::optional(known.front()) : std::nullopt;
}

bool Matcher::holds(const std::string& name, double number) const {
    const std::optional<double> found = scalar(name);
    return found && *found == round_to(model[name].type(), number);
}

std::optional<std::string> Matcher::multiplicand(const OnnxNode* node, double factor) const {
    for (const int side : {0, 1}) {
        if (node != nullptr && holds(node->inputs[side], factor)) {
            return node->inputs[1 - side];
        }
    }
    return std::nullopt;
}

}  // namespace claimgate::importing
