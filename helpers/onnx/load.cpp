// Restates a model's protobuf as a native form.
#include "load.hpp"

#include <algorithm>
#include <set>

#include "tensor_proto.hpp"

namespace claimgate::importing {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

// A test case's tensors are kept while they fit in this together.
constexpr std::int64_t most_test_bytes = 1 << 28;
// Enough for a list of zero points, positions or a small mask.
constexpr std::int64_t most_constant_bytes = 1 << 15;
constexpr int deepest_nesting = 12;
constexpr std::size_t most_values = 1'000'000;
constexpr int oldest_ir_version = 4;  // Before it, a constant also had to be an input.
constexpr int node_overload = 8, function_defaults = 11, function_overload = 13;

std::string domain_named(const std::string& domain) {
    return domain == "ai.onnx" ? "" : domain;
}

bool is_ascii(const std::string& text) {
    return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 128; });
}

// The tensor that a Constant node gives, unless it is sparse or holds text.
std::optional<TensorProto> tensor_in(const AttributeProto& attribute) {
    TensorProto tensor = attribute.t();
    const std::string& name = attribute.name();
    if (name == "value_int" || name == "value_ints") {
        tensor.set_data_type(TensorProto::INT64);
        name.ends_with('s') ? tensor.mutable_int64_data()->CopyFrom(attribute.ints())
                            : tensor.add_int64_data(attribute.i());
    } else if (name == "value_float" || name == "value_floats") {
        tensor.set_data_type(TensorProto::FLOAT);
        name.ends_with('s') ? tensor.mutable_float_data()->CopyFrom(attribute.floats())
                            : tensor.add_float_data(attribute.f());
    } else if (name != "value" || tensor.data_type() == TensorProto::STRING) {
        return std::nullopt;
    }
    if (name.ends_with('s')) {
        tensor.add_dims(tensor.int64_data_size() + tensor.float_data_size());
    }
    return tensor;
}

// A graph, or one call of a function.
struct Scope {
    const Scope* outer = nullptr;
    std::map<std::string, std::string> names;  // Ours, by the model's.
    const std::map<std::string, AttributeProto>* call_attributes = nullptr;
    int depth = 0;

    const std::string* find(const std::string& name) const {
        const auto found = names.find(name);
        return found != names.end() ? &found->second : (outer != nullptr ? outer->find(name) : nullptr);
    }
};

class Loader {
public:
    explicit Loader(const OnnxRequest& request) : request_(request) {}

    LoadedModel load() && {
        parse_proto(request_.file, source_, "an ONNX model");
        if (!source_.has_graph() || source_.opset_import().empty()) {
            throw Error("it is cut short, or is not an ONNX model: it lacks a graph or an operator set");
        }
        model_.form.ir_version = std::max<std::int64_t>(source_.ir_version(), oldest_ir_version);
        add_opsets(source_.opset_import());
        for (const onnx::FunctionProto& function : source_.functions()) {
            functions_[{function.domain(), function.name(), newer_field(function, function_overload)}] =
                &function;
            add_opsets(function.opset_import());
        }
        model_.form.graph = convert(source_.graph(), {});
        for (std::size_t i = 0; is_test() && i < model_.form.graph.outputs.size(); ++i) {
            const native::OnnxTensor& output = model_.form.graph.outputs[i];
            if (output.type != native::OnnxType::Undefined) {
                model_.expected[output.name] = test_value("output", i, output.type);
            }
        }
        return {std::move(model_), std::move(declared_)};
    }

private:
    bool is_test() const { return !request_.data_set.empty(); }

    void add_opsets(const auto& opsets) {
        for (const onnx::OperatorSetIdProto& opset : opsets) {
            model_.form.opsets.try_emplace(domain_named(opset.domain()), opset.version());
        }
    }

    OnnxValue stored_value(const TensorProto& tensor) {
        OnnxValue value =
            value_of(tensor, std::max(most_constant_bytes, is_test() ? most_test_bytes - kept_bytes_ : 0));
        kept_bytes_ += value.bytes ? std::ssize(*value.bytes) : 0;
        return value;
    }

    // Some tests store bfloat16 as uint16.
    OnnxValue test_value(std::string_view side, std::size_t index, native::OnnxType declared) {
        TensorProto tensor;
        parse_proto(fs::path(request_.data_set) / sformat("{}_{}.pb", side, index), tensor, "an ONNX tensor");
        OnnxValue value = stored_value(tensor);
        if (value.element != declared && value.element != native::OnnxType::UInt16) {
            value.bytes.reset();
        }
        value.element = declared;
        if (value.bytes && std::ssize(*value.bytes) != native::bytes_of(declared, *value.dims)) {
            value.bytes.reset();
        }
        return value;
    }

    std::string add_value(OnnxValue value) {
        if (model_.values.size() == most_values) {
            throw Error(sformat("it has too many values; the limit is {}", with_commas(most_values)));
        }
        return model_.values.emplace(sformat("v{}", model_.values.size()), std::move(value)).first->first;
    }

    const std::string& name_in(Scope& scope, const std::string& theirs, const std::string& ours) {
        const auto [entry, is_new] = scope.names.emplace(theirs, ours);
        if (!is_new) {
            throw Error(sformat(R"(it gives "{}" a second time)", theirs));
        }
        return entry->second;
    }

    void add_weight(Scope& scope, const std::string& name, OnnxValue value) {
        value.is_constant = value.is_weight = true;
        value.label = name;
        name_in(scope, name, add_value(std::move(value)));
    }

    // An axis of an input with no name is "INPUT:AXIS".
    static std::string symbol_of(const onnx::ValueInfoProto& value, int axis) {
        const auto& dim = value.type().tensor_type().shape().dim(axis);
        if (dim.has_dim_value() && dim.dim_value() >= 0) {
            return "";
        }
        return dim.dim_param().empty() ? sformat("{}:{}", value.name(), axis) : dim.dim_param();
    }

    Declaration declaration_of(const onnx::ValueInfoProto& value) {
        const onnx::TypeProto_Tensor& type = value.type().tensor_type();
        Declaration declaration{native::onnx_type_numbered(type.elem_type())};
        if (type.has_shape()) {
            declaration.extents.emplace(type.shape().dim_size());
        }
        for (int axis = 0; axis < type.shape().dim_size(); ++axis) {
            if (const std::string symbol = symbol_of(value, axis); symbol.empty()) {
                (*declaration.extents)[axis] = type.shape().dim(axis).dim_value();
            } else if (request_.dims.contains(symbol)) {
                (*declaration.extents)[axis] = request_.dims.at(symbol);
                model_.bound_dims.push_back(symbol);
            }
        }
        return declaration;
    }

    void name_symbolic_axes(const onnx::ValueInfoProto& declared, OnnxValue& value) const {
        std::vector<std::string> names;
        for (int axis = 0; axis < declared.type().tensor_type().shape().dim_size(); ++axis) {
            names.push_back(symbol_of(declared, axis));
        }
        if (!is_test() && !std::ranges::all_of(names, &std::string::empty)) {
            value.axis_names = std::move(names);
        }
    }

    OnnxValue model_input(const onnx::ValueInfoProto& input, std::size_t index) {
        const Declaration declaration = declaration_of(input);
        if (is_test() && input.type().has_tensor_type()) {
            return test_value("input", index, declaration.element);
        }
        OnnxValue value{declaration.element, declaration.dims()};
        for (int axis = 0; axis < input.type().tensor_type().shape().dim_size(); ++axis) {
            if (!(*declaration.extents)[axis]) {
                unbound_.emplace(symbol_of(input, axis), input.name());
            }
        }
        name_symbolic_axes(input, value);
        return value;
    }

    void require_bound_inputs() const {
        std::vector<std::string> places;
        std::string flags;
        for (const auto& [symbol, input] : unbound_) {
            places.push_back(sformat(R"("{}" of the input "{}")", symbol, input));
            flags += " --dim " + shell_quoted(symbol + "=1");
        }
        if (!unbound_.empty()) {
            throw Error(sformat("no extent is given for the symbolic dimension {}; give one, as in{}",
                                join(places, ", nor for "), flags));
        }
    }

    // The constants of a subgraph move to the top.
    native::OnnxGraph convert(const onnx::GraphProto& source, Scope scope) {
        native::OnnxGraph graph;
        for (const TensorProto& weight : source.initializer()) {
            add_weight(scope, weight.name(), stored_value(weight));
        }
        for (const onnx::SparseTensorProto& weight : source.sparse_initializer()) {
            add_weight(scope, weight.values().name(), {});
        }
        for (const onnx::ValueInfoProto& input : source.input()) {
            if (!scope.names.contains(input.name())) {
                OnnxValue value = scope.depth == 0 ? model_input(input, graph.inputs.size()) : OnnxValue();
                value.label = input.name();
                const std::string& name = name_in(scope, input.name(), add_value(std::move(value)));
                const Declaration& declared = declared_[name] = declaration_of(input);
                graph.inputs.push_back({name, declared.element, declared.dims()});
            }
        }
        require_bound_inputs();
        for (const onnx::NodeProto& node : source.node()) {
            convert(node, scope, graph.nodes);
        }
        for (const onnx::ValueInfoProto& value : source.value_info()) {
            if (const auto own = scope.names.find(value.name()); own != scope.names.end()) {
                declared_.try_emplace(own->second, declaration_of(value));
                name_symbolic_axes(value, model_.values.at(own->second));
            }
        }
        add_outputs(source, scope, graph);
        return graph;
    }

    // Each is made by a node of this graph, so that the engine has something to write.
    void add_outputs(const onnx::GraphProto& source, const Scope& scope, native::OnnxGraph& graph) {
        std::set<std::string> made;
        for (const native::OnnxNode& node : graph.nodes) {
            made.insert(node.outputs.begin(), node.outputs.end());
        }
        for (const onnx::ValueInfoProto& output : source.output()) {
            const std::string* known = scope.find(output.name());
            if (known == nullptr || known->empty()) {
                throw Error(sformat(R"(nothing gives the output "{}")", output.name()));
            }
            std::string name = *known;
            if (made.erase(name) == 0) {
                name = add_value({.label = output.name()});
                graph.nodes.push_back({"Identity", "", {*known}, {name}});
            }
            graph.outputs.push_back({name, (declared_[name] = declaration_of(output)).element});
        }
    }

    // With those that refer to the attributes of a function's call replaced by these.
    static std::map<std::string, AttributeProto> attributes_of(const onnx::NodeProto& node,
                                                               const Scope& scope) {
        std::map<std::string, AttributeProto> attributes;
        for (const AttributeProto& attribute : node.attribute()) {
            const std::string& reference = attribute.ref_attr_name();
            if (reference.empty()) {
                attributes[attribute.name()] = attribute;
            } else if (scope.call_attributes != nullptr && scope.call_attributes->contains(reference)) {
                (attributes[attribute.name()] = scope.call_attributes->at(reference))
                    .set_name(attribute.name());
            }
        }
        return attributes;
    }

    static Scope nested(const Scope& scope, Scope inner) {
        if (scope.depth == deepest_nesting) {
            throw Error(sformat("its functions and subgraphs nest more than {} deep", deepest_nesting));
        }
        inner.depth = scope.depth + 1;
        return inner;
    }

    native::OnnxAttribute::Value convert(const AttributeProto& source, const Scope& scope) {
        const AttributeProto::AttributeType type = source.type();
        if (source.has_g()) {
            return convert(source.g(),
                           nested(scope, {.outer = &scope, .call_attributes = scope.call_attributes}));
        }
        if (source.has_f() || type == AttributeProto::FLOAT) {
            return source.f();
        }
        if (source.has_i() || type == AttributeProto::INT) {
            return std::int64_t{source.i()};
        }
        if (!source.ints().empty() || type == AttributeProto::INTS) {
            return Dims(source.ints().begin(), source.ints().end());
        }
        if (!source.floats().empty() || type == AttributeProto::FLOATS) {
            return std::vector<float>(source.floats().begin(), source.floats().end());
        }
        if ((source.has_s() || type == AttributeProto::STRING) && is_ascii(source.s())) {
            return source.s();
        }
        if (type == AttributeProto::STRINGS && std::ranges::all_of(source.strings(), is_ascii)) {
            return std::vector<std::string>(source.strings().begin(), source.strings().end());
        }
        if (const OnnxValue value = value_of(source.t(), most_constant_bytes); value.bytes) {
            return native::OnnxTensor{.type = value.element, .dims = value.dims, .bytes = value.bytes};
        }
        return native::EncodedAttribute{source.SerializeAsString()};
    }

    void convert(const onnx::NodeProto& source, Scope& scope, std::vector<native::OnnxNode>& nodes) {
        native::OnnxNode node{source.op_type(), domain_named(source.domain())};
        for (const std::string& input : source.input()) {
            const std::string* known = input.empty() ? &input : scope.find(input);
            if (known == nullptr) {
                throw Error(sformat(R"(the {} node "{}" reads "{}", which nothing before it gives)", node.op,
                                    source.name(), input));
            }
            node.inputs.push_back(*known);
        }
        const std::map<std::string, AttributeProto> attributes = attributes_of(source, scope);
        const auto function = functions_.find({source.domain(), node.op, newer_field(source, node_overload)});
        if (function != functions_.end()) {
            return inline_call(*function->second, source, node.inputs, scope, nodes);
        }
        if (node.op == "Constant" && attributes.size() == 1 && source.output_size() == 1) {
            if (const std::optional<TensorProto> tensor = tensor_in(attributes.begin()->second)) {
                return add_weight(scope, source.output(0), stored_value(*tensor));
            }
        }
        for (const auto& [name, attribute] : attributes) {
            node.attributes.push_back({name, convert(attribute, scope)});
        }
        for (const std::string& output : source.output()) {
            const OnnxValue made{.label = source.name().empty() ? output : source.name()};
            node.outputs.push_back(output.empty() ? "" : name_in(scope, output, add_value(made)));
        }
        model_.form.opsets.try_emplace(node.domain, 1);
        nodes.push_back(std::move(node));
    }

    void inline_call(const onnx::FunctionProto& function, const onnx::NodeProto& call,
                     const std::vector<std::string>& arguments, Scope& scope,
                     std::vector<native::OnnxNode>& nodes) {
        std::map<std::string, AttributeProto> attributes = attributes_of(call, scope);
        for (const std::string& encoded : newer_field(function, function_defaults)) {
            if (AttributeProto fallback; fallback.ParseFromString(encoded)) {
                attributes.try_emplace(fallback.name(), fallback);
            }
        }
        Scope body = nested(scope, {.call_attributes = &attributes});
        for (int i = 0; i < function.input_size(); ++i) {
            name_in(body, function.input(i), i < std::ssize(arguments) ? arguments[i] : "");
        }
        for (const onnx::NodeProto& node : function.node()) {
            convert(node, body, nodes);
        }
        for (int i = 0; i < std::min(function.output_size(), call.output_size()); ++i) {
            if (const std::string* result = body.find(function.output(i));
                result != nullptr && !call.output(i).empty()) {
                name_in(scope, call.output(i), *result);
            }
        }
    }

    const OnnxRequest& request_;
    onnx::ModelProto source_;
    OnnxModel model_;
    std::map<std::string, Declaration> declared_;
    // By domain, name and overload.
    std::map<std::tuple<std::string, std::string, std::vector<std::string>>, const onnx::FunctionProto*>
        functions_;
    std::int64_t kept_bytes_ = 0;
    std::map<std::string, std::string> unbound_;  // The first input that has each.
};

}  // namespace

std::optional<Dims> Declaration::dims() const {
    if (!extents || std::ranges::count(*extents, std::optional<std::int64_t>()) > 0) {
        return std::nullopt;
    }
    Dims known;
    for (const std::optional<std::int64_t>& extent : *extents) {
        known.push_back(*extent);
    }
    return known;
}

bool Declaration::allows(const Dims& dims) const {
    return !extents || std::ranges::equal(*extents, dims, [](const auto& declared, std::int64_t extent) {
        return declared.value_or(extent) == extent;
    });
}

LoadedModel load_model(const OnnxRequest& request) {
    return Loader(request).load();
}

}  // namespace claimgate::importing
