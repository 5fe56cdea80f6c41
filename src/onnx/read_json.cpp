#include <set>
#include <utility>

#include "base/checked.hpp"
#include "base/text.hpp"
#include "onnx/elements.hpp"

namespace claimgate::onnx {
namespace {

using json::Value;

double parse_real(const Value& value) {
    const std::optional<double> number = value.is_string() ? parse_number(value.string()) : value.number();
    if (!number) {
        value.fail(R"(expected a number, "nan", "inf" or "-inf")");
    }
    return *number;
}

std::vector<std::string> parse_texts(std::span<const Value> list) {
    std::vector<std::string> texts;
    for (const Value& text : list) {
        texts.emplace_back(text.string());
    }
    return texts;
}

std::string parse_hex(const Value& value) {
    const std::string_view digits = value.string();
    if (digits.size() % 2 != 0 || digits.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
        value.fail("expected two lower-case hexadecimal digits for each byte");
    }
    return from_hex(digits);
}

std::string parse_elements(const Value& list, Type type) {
    std::string bytes;
    const bool is_listed = with_listed_type(type, [&]<class Element>(Element element) {
        for (const Value& value : list.items()) {
            if constexpr (std::floating_point<Element>) {
                element = static_cast<Element>(parse_real(value));
            } else if (std::in_range<Element>(value.integer())) {
                element = static_cast<Element>(value.integer());
            } else {
                value.fail(sformat("{} is no {}", value.integer(), types[type]));
            }
            bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
        }
    });
    if (!is_listed) {
        list.fail(sformat("the elements of a {} tensor go under \"hex\"", types[type]));
    }
    return bytes;
}

Tensor parse_onnx_tensor(const Value& source) {
    require_known_keys(source,
                       {"name", "type", "dims", "axis_names", "tensor_uid", "values", "hex", "label"});
    Tensor tensor{.name = source.text("name"),
                  .axis_names = parse_texts(items_under(source, "axis_names")),
                  .label = source.text("label")};
    if (const Value* type = source.given("type")) {
        tensor.type = type->word(types);
    }
    if (const Value* dims = source.given("dims")) {
        tensor.dims = parse_extents(*dims);
    }
    if (const Value* uid = source.given("tensor_uid")) {
        tensor.uid = uid->integer();
    } else if (const Value* values = source.given("values")) {
        tensor.bytes = parse_elements(*values, tensor.type);
    } else if (const Value* hex = source.given("hex")) {
        tensor.bytes = parse_hex(*hex);
    }
    if ((tensor.uid || tensor.bytes || !tensor.axis_names.empty()) &&
        (!tensor.dims || bits_of(tensor.type) == 0)) {
        source.fail("this needs dims, and a type of fixed size");
    }
    if (tensor.bytes && std::ssize(*tensor.bytes) != bytes_of(tensor.type, *tensor.dims)) {
        source.fail(sformat("the elements do not fill the dims {}", describe(*tensor.dims)));
    }
    if (!tensor.axis_names.empty() && tensor.axis_names.size() != tensor.dims->size()) {
        source["axis_names"].fail("there must be one for each axis");
    }
    return tensor;
}

class OnnxReader {
public:
    explicit OnnxReader(bool is_checked) : is_checked_(is_checked) {}

    Model read(const Value& source) {
        require_known_keys(source, {"ir_version", "opsets", "inputs", "constants", "nodes", "outputs"});
        model_.ir_version = source["ir_version"].integer();
        for (const auto& [domain, version] : source["opsets"].members()) {
            model_.opsets.emplace(domain, version.integer());
        }
        model_.graph = read_graph(source, {});

        return std::move(model_);
    }

private:
    // The values that a node can see.
    struct Scope {
        const Scope* outer = nullptr;
        std::set<std::string> names;

        bool has(const std::string& name) const {
            return names.contains(name) || (outer != nullptr && outer->has(name));
        }
    };

    void define(Scope& scope, const std::string& name, const Value& place) const {
        if (is_checked_ && !name.empty() && !scope.names.insert(name).second) {
            place.fail(sformat("\"{}\" is given a second time", name));
        }
    }

    void use(const Scope& scope, const std::string& name, const Value& place) const {
        if (is_checked_ && !name.empty() && !scope.has(name)) {
            place.fail(sformat("nothing before this gives \"{}\"", name));
        }
    }

    Graph read_graph(const Value& source, Scope scope) {
        Graph graph;
        for (const auto& [key, list] :
             {std::pair{"inputs", &graph.inputs}, {"constants", &graph.constants}}) {
            for (const Value& tensor : items_under(source, key)) {
                define(scope, list->emplace_back(parse_onnx_tensor(tensor)).name, tensor["name"]);
            }
        }
        for (const Value& node : source["nodes"].items()) {
            graph.nodes.push_back(read_node(node, scope));
        }
        for (const Value& tensor : source["outputs"].items()) {
            use(scope, graph.outputs.emplace_back(parse_onnx_tensor(tensor)).name, tensor["name"]);
        }
        return graph;
    }

    Node read_node(const Value& source, Scope& scope) {
        require_known_keys(source, {"op", "domain", "inputs", "outputs", "attributes", "label"});
        Node node{std::string(source["op"].string()),
                  source.text("domain"),
                  parse_texts(source["inputs"].items()),
                  parse_texts(source["outputs"].items()),
                  {},
                  source.text("label")};
        if (is_checked_ && !model_.opsets.contains(node.domain)) {
            source.fail(sformat("opsets has no version for the domain \"{}\"", node.domain));
        }
        for (const Value& name : source["inputs"].items()) {
            use(scope, std::string(name.string()), name);
        }
        if (const Value* attributes = source.given("attributes")) {
            for (const auto& [name, value] : attributes->members()) {
                node.attributes.push_back({std::string(name), read_attribute(value, scope)});
            }
        }
        for (const Value& name : source["outputs"].items()) {
            define(scope, std::string(name.string()), name);
        }
        return node;
    }

    Attribute::Value read_attribute(const Value& source, const Scope& scope) {
        if (source.is_string()) {
            return std::string(source.string());
        }
        if (!source.is_object()) {
            return source.is_array() ? Attribute::Value(source.integers()) : source.integer();
        }
        require_known_keys(source, {"float", "floats", "strings", "tensor", "graph", "encoded"});
        if (source.members().size() != 1) {
            source.fail("an attribute has one kind");
        }
        const auto& [kind, value] = source.members().front();
        if (kind == "float") {
            return static_cast<float>(parse_real(value));
        }
        if (kind == "floats") {
            std::vector<float> numbers;
            for (const Value& number : value.items()) {
                numbers.push_back(static_cast<float>(parse_real(number)));
            }
            return numbers;
        }
        if (kind == "strings") {
            return parse_texts(value.items());
        }
        if (kind == "graph") {
            require_known_keys(value, {"inputs", "nodes", "outputs"});
            return read_graph(value, {&scope});
        }
        if (kind == "encoded") {
            return EncodedAttribute{parse_hex(value)};
        }
        Tensor tensor = parse_onnx_tensor(value);
        if (!tensor.bytes) {
            value.fail("this needs its values");
        }
        return tensor;
    }

    bool is_checked_;

    Model model_;
};

}  // namespace

Model parse_model(const json::Value& source, bool is_whole) {
    return OnnxReader(is_whole).read(source);
}

}  // namespace claimgate::onnx
