#include "import/onnx/shaped_model.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/json_writer.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "tensor/number_format.hpp"

namespace claimgate::importing {
namespace {

std::vector<double> decoded(DataType type, std::string_view bytes) {
    std::vector<double> numbers(bytes.size() / element_size(type));
    decode(type, std::as_bytes(std::span(bytes)).data(), 1, numbers);
    return numbers;
}

std::map<std::string, OnnxValue> parse_values(const json::Value& object) {
    std::map<std::string, OnnxValue> values;
    for (const auto& [name, source] : object.members()) {
        const json::Value* dims = source.given("dims");
        const json::Value* bytes = source.given("bytes");
        OnnxValue& value = values[std::string(name)] = {
            .element = source["type"].word(onnx::types),
            .dims = dims != nullptr ? std::optional(dims->integers()) : std::nullopt,
            .has_example_dims = source.flag("example"),
            .follows_example = source.flag("follows_example"),
            .is_constant = source.flag("constant"),
            .is_weight = source.flag("weight"),
            .bytes = bytes != nullptr ? std::optional(from_hex(bytes->string())) : std::nullopt,
            .label = source.text("label"),
            .own_name = source.text("name"),
            .no_reference = source.text("no_reference"),
            .fault = source.text("fault")};
        if (source.given("lowest") != nullptr) {
            value.byte_range = {source["lowest"].number(), source["highest"].number()};
        }
        for (const json::Value& axis : source["axis_names"].items()) {
            value.axis_names.emplace_back(axis.string());
        }
    }
    return values;
}

OnnxAttribute plain_attribute(const onnx::Attribute::Value& value) {
    const auto of_list = [](const auto& list) { return OnnxAttribute{{list.begin(), list.end()}}; };
    return std::visit(
        Overloaded{[](const std::int64_t& number) { return OnnxAttribute{{static_cast<double>(number)}}; },
                   [](const float& number) { return OnnxAttribute{{number}}; },
                   [](const std::string& text) { return OnnxAttribute{.text = text}; },
                   [&](const Dims& numbers) { return of_list(numbers); },
                   [&](const std::vector<float>& numbers) { return of_list(numbers); },
                   [](const onnx::Tensor& tensor) {
                       const OnnxValue stored{.element = tensor.type, .bytes = tensor.bytes};
                       return OnnxAttribute{stored.numbers().value_or(std::vector<double>())};
                   },
                   [](const auto&) { return OnnxAttribute(); }},
        value);
}

void gather_reads(const onnx::Node& node, std::set<std::string>& seen, std::vector<std::string>& reads) {
    for (const std::string& input : node.inputs) {
        if (!input.empty() && seen.insert(input).second) {
            reads.push_back(input);
        }
    }
    for (const onnx::Attribute& attribute : node.attributes) {
        if (const auto* body = std::get_if<onnx::Graph>(&attribute.value)) {
            for (const onnx::Tensor& input : body->inputs) {
                seen.insert(input.name);
            }
            for (const onnx::Node& inner : body->nodes) {
                gather_reads(inner, seen, reads);
            }
        }
    }
    seen.insert(node.outputs.begin(), node.outputs.end());
}

}  // namespace

std::int64_t to_integer(double number) {
    constexpr double limit = 0x1p62;
    return std::isnan(number) ? 0 : static_cast<std::int64_t>(std::clamp(number, -limit, limit));
}

Dims to_integers(const std::vector<double>& numbers) {
    Dims integers(numbers.size());
    std::ranges::transform(numbers, integers.begin(), to_integer);
    return integers;
}

std::optional<std::vector<double>> OnnxValue::numbers() const {
    return bytes && type() != DataType::Unset ? std::optional(decoded(type(), *bytes)) : std::nullopt;
}

OnnxNode OnnxNode::of(const onnx::Node& source) {
    OnnxNode node{.op = source.domain.empty() ? source.op : source.domain + '.' + source.op,
                  .inputs = source.inputs,
                  .outputs = source.outputs,
                  .sources = {&source}};
    for (const onnx::Attribute& attribute : source.attributes) {
        node.attributes[attribute.name] = plain_attribute(attribute.value);
    }
    return node;
}

std::vector<std::string> values_read_by(std::span<const onnx::Node* const> nodes) {
    std::set<std::string> seen;
    std::vector<std::string> reads;
    for (const onnx::Node* node : nodes) {
        gather_reads(*node, seen, reads);
    }
    return reads;
}

double OnnxNode::number(const std::string& attribute, double fallback) const {
    const auto found = attributes.find(attribute);
    return found != attributes.end() && !found->second.numbers.empty() ? found->second.numbers.front()
                                                                       : fallback;
}

std::int64_t OnnxNode::integer(const std::string& attribute, std::int64_t fallback) const {
    return to_integer(number(attribute, static_cast<double>(fallback)));
}

Dims OnnxNode::integers(const std::string& attribute, Dims fallback) const {
    const auto found = attributes.find(attribute);
    return found != attributes.end() ? to_integers(found->second.numbers) : std::move(fallback);
}

std::string OnnxNode::text(const std::string& attribute, const std::string& fallback) const {
    const auto found = attributes.find(attribute);
    return found != attributes.end() ? found->second.text : fallback;
}

const OnnxValue& ShapedModel::operator[](const std::string& name) const {
    static const OnnxValue unknown;
    const auto found = values.find(name);
    return found != values.end() ? found->second : unknown;
}

ShapedModel parse_shaped_model(const json::Value& root) {
    ShapedModel model{onnx::parse_model(root["form"], false), parse_values(root["values"]),
                      parse_values(root["expected"])};
    model.lacks_weights = root.flag("lacks_weights");
    for (const json::Value& name : root["bound_dims"].items()) {
        model.bound_dims.push_back(from_hex(name.string()));
    }
    return model;
}

}  // namespace claimgate::importing
