#include "import/onnx_model.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/json_writer.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "numerics/number_format.hpp"

namespace claimgate::importing {
namespace {

std::vector<double> decoded(DataType type, std::string_view bytes) {
    std::vector<double> numbers(bytes.size() / element_size(type));
    numerics::decode(type, std::as_bytes(std::span(bytes)).data(), 1, numbers);
    return numbers;
}

void write_values(json::Writer& out, const std::map<std::string, OnnxValue>& values) {
    out.begin_object();
    for (const auto& [name, value] : values) {
        out.key(name)
            .begin_object()
            .field("type", native::onnx_types[value.element])
            .field("dims", value.dims);
        out.field("axis_names", value.axis_names).field("label", value.label).field("fault", value.fault);
        out.field("constant", value.is_constant).field("weight", value.is_weight);
        if (value.byte_range) {
            out.field("lowest", value.byte_range->first).field("highest", value.byte_range->second);
        }
        out.field("bytes", value.bytes ? std::optional(to_hex(*value.bytes)) : std::nullopt).end_object();
    }
    out.end_object();
}

std::map<std::string, OnnxValue> parse_values(const json::Value& object) {
    std::map<std::string, OnnxValue> values;
    for (const auto& [name, source] : object.members()) {
        const json::Value* dims = source.given("dims");
        const json::Value* bytes = source.given("bytes");
        OnnxValue& value = values[std::string(name)] = {
            .element = source["type"].word(native::onnx_types),
            .dims = dims != nullptr ? std::optional(dims->integers()) : std::nullopt,
            .is_constant = source.flag("constant"),
            .is_weight = source.flag("weight"),
            .bytes = bytes != nullptr ? std::optional(from_hex(bytes->string())) : std::nullopt,
            .label = source.text("label"),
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

OnnxAttribute plain_attribute(const native::OnnxAttribute::Value& value) {
    const auto of_list = [](const auto& list) { return OnnxAttribute{{list.begin(), list.end()}}; };
    return std::visit(
        Overloaded{[](const std::int64_t& number) { return OnnxAttribute{{static_cast<double>(number)}}; },
                   [](const float& number) { return OnnxAttribute{{number}}; },
                   [](const std::string& text) { return OnnxAttribute{.text = text}; },
                   [&](const Dims& numbers) { return of_list(numbers); },
                   [&](const std::vector<float>& numbers) { return of_list(numbers); },
                   [](const native::OnnxTensor& tensor) {
                       const OnnxValue stored{.element = tensor.type, .bytes = tensor.bytes};
                       return OnnxAttribute{stored.numbers().value_or(std::vector<double>())};
                   },
                   [](const auto&) { return OnnxAttribute(); }},
        value);
}

void gather_reads(const native::OnnxNode& node, std::set<std::string>& seen,
                  std::vector<std::string>& reads) {
    for (const std::string& input : node.inputs) {
        if (!input.empty() && seen.insert(input).second) {
            reads.push_back(input);
        }
    }
    for (const native::OnnxAttribute& attribute : node.attributes) {
        if (const auto* body = std::get_if<native::OnnxGraph>(&attribute.value)) {
            for (const native::OnnxTensor& input : body->inputs) {
                seen.insert(input.name);
            }
            for (const native::OnnxNode& inner : body->nodes) {
                gather_reads(inner, seen, reads);
            }
        }
    }
    seen.insert(node.outputs.begin(), node.outputs.end());
}

// Names and paths need not be UTF-8, so they cross as hex.
void write_names(json::Writer& out, const std::vector<std::string>& names) {
    out.begin_array();
    for (const std::string& name : names) {
        out.value(to_hex(name));
    }
    out.end_array();
}

std::vector<std::string> parse_names(const json::Value& list) {
    std::vector<std::string> names;
    for (const json::Value& name : list.items()) {
        names.push_back(from_hex(name.string()));
    }
    return names;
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

OnnxNode OnnxNode::of(const native::OnnxNode& source) {
    OnnxNode node{.op = source.domain.empty() ? source.op : source.domain + '.' + source.op,
                  .inputs = source.inputs,
                  .outputs = source.outputs,
                  .sources = {&source}};
    for (const native::OnnxAttribute& attribute : source.attributes) {
        node.attributes[attribute.name] = plain_attribute(attribute.value);
    }
    return node;
}

std::vector<std::string> values_read_by(std::span<const native::OnnxNode* const> nodes) {
    std::set<std::string> seen;
    std::vector<std::string> reads;
    for (const native::OnnxNode* node : nodes) {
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

const OnnxValue& OnnxModel::operator[](const std::string& name) const {
    static const OnnxValue unknown;
    const auto found = values.find(name);
    return found != values.end() ? found->second : unknown;
}

std::string to_line(const OnnxRequest& request) {
    json::Writer out;
    out.begin_object().field("file", to_hex(request.file)).field("data_set", to_hex(request.data_set));
    out.key("dims").begin_object();
    for (const auto& [name, extent] : request.dims) {
        out.field(to_hex(name), extent);
    }
    return out.end_object().end_object().line();
}

OnnxRequest parse_onnx_request(const json::Value& root) {
    OnnxRequest request{.file = from_hex(root["file"].string()),
                        .data_set = from_hex(root["data_set"].string())};
    for (const auto& [name, extent] : root["dims"].members()) {
        request.dims[from_hex(name)] = extent.integer();
    }
    return request;
}

std::string to_line(const OnnxModel& model) {
    json::Writer out;
    native::write_onnx(out.begin_object().key("form"), model.form);
    write_values(out.key("values"), model.values);
    write_values(out.key("expected"), model.expected);
    write_names(out.key("bound_dims"), model.bound_dims);
    return out.end_object().line();
}

OnnxModel parse_onnx_model(const json::Value& root) {
    return {native::parse_onnx(root["form"], nullptr), parse_values(root["values"]),
            parse_values(root["expected"]), parse_names(root["bound_dims"])};
}

}  // namespace claimgate::importing
