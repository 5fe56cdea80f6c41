// The one file that sees ONNX's and protobuf's headers.
#include "read_model.hpp"

#include <algorithm>
#include <fstream>

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include "base/checked.hpp"
#include "base/files.hpp"
#include "fold.hpp"
#include "numerics/number_format.hpp"

namespace claimgate::importing {
namespace {

using onnx::TensorProto;

// A test case's tensors are kept while they fit in this together.
constexpr std::size_t most_test_bytes = std::size_t{1} << 28;

void parse(const fs::path& file, google::protobuf::Message& message, std::string_view what) {
    std::ifstream stream(file, std::ios::binary);
    if (!stream) {
        throw Error(sformat("cannot read {}", file.string()));
    }
    if (!message.ParseFromIstream(&stream)) {
        throw Error(sformat("{} is damaged or cut short, or is not {}", file.filename().string(), what));
    }
}

OnnxValue value_of_type(int element_type) {
    using enum DataType;
    static const std::map<int, DataType> types{
        {TensorProto::FLOAT, Float},       {TensorProto::DOUBLE, Double}, {TensorProto::FLOAT16, Half},
        {TensorProto::BFLOAT16, BFloat16}, {TensorProto::INT8, Int8},     {TensorProto::UINT8, UInt8},
        {TensorProto::INT32, Int32},       {TensorProto::INT64, Int64},   {TensorProto::BOOL, Boolean}};
    const auto known = types.find(element_type);
    return {.type = known != types.end() ? known->second : Unset,
            .type_name = TensorProto::DataType_IsValid(element_type)
                             ? lowercase(TensorProto::DataType_Name(element_type))
                             : sformat("type {}", element_type)};
}

// Types narrower than 32 bits are kept in the low bytes of a field's entries.
template <class Field>
std::string low_bytes(const Field& field, std::size_t size) {
    std::string bytes;
    for (const auto& entry : field) {
        bytes.append(reinterpret_cast<const char*>(&entry), std::min(size, sizeof entry));
    }
    return bytes;
}

OnnxValue value_of(const TensorProto& tensor, std::size_t most_bytes) {
    OnnxValue value = value_of_type(tensor.data_type());
    value.dims.emplace(tensor.dims().begin(), tensor.dims().end());
    if (std::ranges::any_of(*value.dims, [](std::int64_t extent) { return extent < 0; })) {
        throw Error(sformat("the tensor \"{}\" has the dims {}", tensor.name(), describe(*value.dims)));
    }
    const int size = element_size(value.type);
    const auto wanted = static_cast<std::size_t>(checked_multiply(product(*value.dims), size));
    if (value.type == DataType::Unset || tensor.data_location() == TensorProto::EXTERNAL ||
        wanted > most_bytes) {
        return value;
    }
    std::string bytes = tensor.raw_data() + low_bytes(tensor.float_data(), size) +
                        low_bytes(tensor.double_data(), size) + low_bytes(tensor.int32_data(), size) +
                        low_bytes(tensor.int64_data(), size);
    if (bytes.size() == wanted) {
        value.bytes = std::move(bytes);
    } else if (!bytes.empty()) {  // One that is empty is a weight that was stripped.
        throw Error(sformat("the tensor \"{}\" has {}, but its dims {} take {}", tensor.name(),
                            counted(bytes.size(), "byte"), describe(*value.dims), wanted));
    }
    return value;
}

OnnxNode node_of(const onnx::NodeProto& source) {
    const bool is_standard = source.domain().empty() || source.domain() == "ai.onnx";
    OnnxNode node{.op = is_standard ? source.op_type() : source.domain() + '.' + source.op_type(),
                  .name = source.name(),
                  .inputs = {source.input().begin(), source.input().end()},
                  .outputs = {source.output().begin(), source.output().end()}};
    for (const onnx::AttributeProto& given : source.attribute()) {
        OnnxAttribute& attribute = node.attributes[given.name()];
        attribute.text = given.s().substr(0, 100);
        std::vector<double>& numbers = attribute.numbers;
        numbers.insert(numbers.end(), given.ints().begin(), given.ints().end());
        numbers.insert(numbers.end(), given.floats().begin(), given.floats().end());
        if (given.has_f() || given.type() == onnx::AttributeProto::FLOAT) {
            numbers = {given.f()};
        } else if (given.has_i() || given.type() == onnx::AttributeProto::INT) {
            numbers = {static_cast<double>(given.i())};
        } else if (given.has_t()) {
            numbers = value_of(given.t(), sizeof(double)).numbers().value_or(std::vector<double>());
        }
    }
    return node;
}

struct Schema {
    const onnx::OpSchema* schema;
    bool is_stand_in = false;
};

// For an op that is newer than the library, or has changed since, one that gives the same shapes.
Schema schema_for(const OnnxNode& node, int opset) {
    static const std::map<std::string_view, const char*> same_shapes{{"Gelu", "Relu"},
                                                                     {"Mish", "Relu"},
                                                                     {"Swish", "Relu"},
                                                                     {"GroupNormalization", "Relu"},
                                                                     {"RMSNormalization", "Relu"},
                                                                     {"MeanVarianceNormalization", "Relu"},
                                                                     {"GreaterOrEqual", "Greater"},
                                                                     {"LessOrEqual", "Less"}};
    const auto find = [](const std::string& op, int version) {
        return onnx::OpSchemaRegistry::Schema(op, version);
    };
    if (const auto other = same_shapes.find(node.op); other != same_shapes.end()) {
        return {find(other->second, 13), true};
    }
    if (node.op.starts_with("Reduce") && opset >= 18) {
        return {find("ReduceSum", 13), true};
    }
    if (node.op == "AveragePool" && opset >= 19) {
        return {find("MaxPool", 13), true};
    }
    return {find(node.op, opset), node.op == "Split" && opset >= 18};
}

class ModelReader {
public:
    explicit ModelReader(const OnnxRequest& request) : request_(request) {}

    OnnxModel read() {
        parse(request_.file, source_, "an ONNX model");
        for (const onnx::OperatorSetIdProto& opset : source_.opset_import()) {
            model_.opset =
                opset.domain().empty() || opset.domain() == "ai.onnx" ? opset.version() : model_.opset;
        }
        if (!source_.has_graph() || source_.opset_import().empty()) {
            throw Error("it is cut short, or is not an ONNX model: it lacks a graph or an operator set");
        }
        onnx::GraphProto& graph = *source_.mutable_graph();
        for (const auto* declarations : {&graph.value_info(), &graph.output()}) {
            for (const onnx::ValueInfoProto& declaration : *declarations) {
                declared_[declaration.name()] = &declaration.type();
            }
        }
        for (const TensorProto& weight : graph.initializer()) {
            define_stored(weight.name(), weight, true);
        }
        for (const onnx::SparseTensorProto& weight : graph.sparse_initializer()) {
            model_.values[weight.values().name()].is_constant = true;
        }
        read_inputs(graph);
        for (onnx::NodeProto& node : *graph.mutable_node()) {
            read_node(node);
        }
        read_outputs(graph);
        return std::move(model_);
    }

private:
    bool is_test() const { return !request_.data_set.empty(); }

    TensorProto test_tensor(std::string_view side, std::size_t index) const {
        TensorProto tensor;
        parse(fs::path(request_.data_set) / sformat("{}_{}.pb", side, index), tensor, "an ONNX tensor");
        return tensor;
    }

    OnnxValue stored_value(const TensorProto& tensor) {
        const std::size_t small = most_folded_elements * sizeof(double);
        OnnxValue value = value_of(tensor, is_test() && kept_bytes_ + small < most_test_bytes
                                               ? most_test_bytes - kept_bytes_
                                               : small);
        kept_bytes_ += value.bytes ? value.bytes->size() : 0;
        return value;
    }

    void define(const std::string& name, int element_type, OnnxValue value) {
        onnx::TypeProto_Tensor& type = *type_storage_[name].mutable_tensor_type();
        type.Clear();
        type.set_elem_type(element_type);
        if (value.dims) {
            type.mutable_shape();
            for (const std::int64_t extent : *value.dims) {
                type.mutable_shape()->add_dim()->set_dim_value(extent);
            }
        }
        types_[name] = &type_storage_[name];
        if (value.bytes && product(*value.dims) <= most_folded_elements) {
            TensorProto& tensor = data_storage_[name];
            tensor.set_data_type(element_type);
            tensor.mutable_dims()->Assign(value.dims->begin(), value.dims->end());
            tensor.set_raw_data(*value.bytes);
            data_[name] = &tensor;
        }
        model_.values[name] = std::move(value);
    }

    void define_stored(const std::string& name, const TensorProto& tensor, bool is_constant) {
        OnnxValue value = stored_value(tensor);
        value.is_constant = is_constant;
        define(name, tensor.data_type(), std::move(value));
    }

    // Nothing unless each is a number or is bound. An axis of an input with no name is "INPUT:AXIS".
    std::optional<Dims> dims_of(const onnx::TypeProto& type, const std::string& input = {}) {
        const auto& shape = type.tensor_type().shape();
        Dims dims;
        for (int axis = 0; axis < shape.dim_size(); ++axis) {
            const auto& dim = shape.dim(axis);
            const std::string symbol =
                dim.dim_param().empty() ? sformat("{}:{}", input, axis) : dim.dim_param();
            if (dim.has_dim_value() && dim.dim_value() >= 0) {
                dims.push_back(dim.dim_value());
            } else if (request_.dims.contains(symbol)) {
                dims.push_back(request_.dims.at(symbol));
                model_.bound_dims.push_back(symbol);
            } else if (!input.empty()) {
                unbound_.emplace(symbol, input);
            }
        }
        return type.tensor_type().has_shape() && std::ssize(dims) == shape.dim_size() ? std::optional(dims)
                                                                                      : std::nullopt;
    }

    void read_inputs(const onnx::GraphProto& graph) {
        std::size_t index = 0;
        for (const onnx::ValueInfoProto& input : graph.input()) {
            if (model_.values.contains(input.name())) {
                continue;
            }
            const int element_type = input.type().tensor_type().elem_type();
            OnnxValue value = value_of_type(element_type);
            if (is_test() && input.type().has_tensor_type()) {
                OnnxValue given = stored_value(test_tensor("input", index));
                value.dims = given.dims;
                value.bytes = given.type == value.type ? std::move(given.bytes) : std::nullopt;
            } else {
                value.dims = dims_of(input.type(), input.name());
            }
            define(input.name(), element_type, std::move(value));
            ++index;
        }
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

    void read_outputs(const onnx::GraphProto& graph) {
        for (const onnx::ValueInfoProto& output : graph.output()) {
            if (is_test() && output.type().has_tensor_type()) {
                model_.expected[output.name()] = stored_value(test_tensor("output", model_.outputs.size()));
            }
            model_.outputs.push_back(output.name());
        }
    }

    // The types of the node's outputs, as far as ONNX can tell.
    std::vector<onnx::TypeProto> infer(onnx::NodeProto& source, OnnxNode& node) {
        std::vector<onnx::TypeProto> types(node.outputs.size());
        const auto [schema, is_stand_in] =
            schema_for(node, static_cast<int>(std::min<std::int64_t>(model_.opset, 1000)));
        const bool knows_inputs = std::ranges::all_of(
            node.inputs, [&](const std::string& name) { return name.empty() || model_[name].dims; });
        if (schema == nullptr || !schema->has_type_and_shape_inference_function() || !knows_inputs) {
            return types;
        }
        try {
            if (std::ranges::count(node.integers("strides"), 0) > 0) {
                throw Error("a stride is 0");  // ONNX would divide by it.
            }
            if (!is_stand_in) {
                schema->Verify(source);
            }
            onnx::shape_inference::InferenceContextImpl context(source, types_, data_, {});
            schema->GetTypeAndShapeInferenceFunction()(context);
            for (std::size_t i = 0; i < types.size(); ++i) {
                types[i] = *context.getOutputType(i);
            }
        } catch (const std::exception& failure) {
            node.fault = split(failure.what(), '\n').front();
        }
        return types;
    }

    void read_node(onnx::NodeProto& source) {
        OnnxNode& node = model_.nodes.emplace_back(node_of(source));
        bool is_constant = !node.inputs.empty() || node.op == "Constant";
        for (const std::string& input : node.inputs) {
            if (!input.empty() && !model_.values.contains(input)) {
                throw Error(sformat(R"(the {} node "{}" reads "{}", which nothing before it gives)", node.op,
                                    node.name, input));
            }
            const bool needs_only_dims = node.op == "Shape" || node.op == "Size";
            is_constant = is_constant && (input.empty() || model_[input].is_constant ||
                                          (needs_only_dims && model_[input].dims));
        }
        for (const std::string& output : node.outputs) {
            if (model_.values.contains(output)) {
                throw Error(
                    sformat(R"(the {} node "{}" gives "{}" a second time)", node.op, node.name, output));
            }
        }
        if (node.op == "Constant" && source.attribute_size() == 1 && source.attribute(0).has_t() &&
            node.outputs.size() == 1) {
            define_stored(node.outputs[0], source.attribute(0).t(), true);
            return;
        }
        // A subgraph may read anything.
        is_constant = is_constant && std::ranges::none_of(source.attribute(), &onnx::AttributeProto::has_g);
        const std::vector<onnx::TypeProto> types = infer(source, node);
        for (std::size_t i = 0; i < types.size(); ++i) {
            if (!node.outputs[i].empty()) {
                define_result(node, node.outputs[i], types[i], is_constant);
            }
        }
    }

    void define_result(const OnnxNode& node, const std::string& name, const onnx::TypeProto& inferred,
                       bool is_constant) {
        const auto declared = declared_.find(name);
        const bool falls_back = !dims_of(inferred) && declared != declared_.end();
        const onnx::TypeProto& type = falls_back ? *declared->second : inferred;
        OnnxValue value = value_of_type(type.tensor_type().elem_type());
        value.dims = dims_of(type);
        value.is_constant = is_constant;
        if (is_constant && value.dims && value.type != DataType::Unset && node.outputs.size() == 1) {
            model_.values[name] = value;
            const auto numbers = node.op == "Constant" && !node.attributes.empty()
                                     ? node.attributes.begin()->second.numbers
                                     : fold(model_, node, *value.dims);
            if (numbers && std::ssize(*numbers) == product(*value.dims)) {
                std::string& bytes = value.bytes.emplace(numbers->size() * element_size(value.type), '\0');
                numerics::encode(value.type, *numbers, std::as_writable_bytes(std::span(bytes)).data(), 1);
            }
        }
        define(name, type.tensor_type().elem_type(), std::move(value));
    }

    const OnnxRequest& request_;
    onnx::ModelProto source_;
    OnnxModel model_;
    std::size_t kept_bytes_ = 0;
    std::map<std::string, std::string> unbound_;  // The first input that has each.
    std::map<std::string, const onnx::TypeProto*> declared_;
    // What ONNX's inference is given, and what that points into.
    std::unordered_map<std::string, onnx::TypeProto*> types_;
    std::unordered_map<std::string, const TensorProto*> data_;
    std::map<std::string, onnx::TypeProto> type_storage_;
    std::map<std::string, TensorProto> data_storage_;
};

}  // namespace

OnnxModel read_model(const OnnxRequest& request) {
    return ModelReader(request).read();
}

}  // namespace claimgate::importing
