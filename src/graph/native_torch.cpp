#include "graph/native_torch.hpp"

#include "graph/native_binding.hpp"

namespace claimgate::native {
namespace {

constexpr std::string_view torch_domain = "pytorch";

// In the order of ONNX's types. PyTorch has neither the first nor strings.
constexpr auto torch_types = spell<onnx::Type>(
    "PyTorch type", "undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string",
    "bool", "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8_e4m3fn",
    "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz");

class TorchReader {
public:
    onnx::Model read(const json::Value& form) {
        require_known_keys(form, {"inputs", "constants", "nodes", "outputs"});
        onnx::Graph& graph = model_.graph;
        model_.opsets.emplace(torch_domain, 1);
        for (const auto& [key, list] :
             {std::pair{"inputs", &graph.inputs}, {"constants", &graph.constants}}) {
            for (const json::Value& tensor : items_under(form, key)) {
                list->push_back(define(tensor));
            }
        }
        for (const json::Value& node : form["nodes"].items()) {
            graph.nodes.push_back(read_node(node));
        }
        for (const json::Value& tensor : form["outputs"].items()) {
            use(tensor["name"]);
            graph.outputs.push_back(read_tensor(tensor));
        }
        for (const char* key : {"inputs", "outputs"}) {
            for (const json::Value& tensor : items_under(form, key)) {
                if (const json::Value* other = tensor.given("gradient_of")) {
                    use(*other);
                }
            }
        }
        return std::move(model_);
    }

private:
    static onnx::Tensor read_tensor(const json::Value& source) {
        require_known_keys(source, {"name", "label", "type", "dims", "strides", "tensor_uid", "gradient_of"});
        onnx::Tensor tensor{.name = std::string(source["name"].string()),
                            .type = source["type"].word(torch_types),
                            .dims = parse_extents(source["dims"]),
                            .label = source.text("label"),
                            .gradient_of = source.text("gradient_of")};
        const json::Value* strides = source.given("strides");
        tensor.strides = strides != nullptr ? strides->integers() : packed_strides(*tensor.dims);
        if (tensor.strides.size() != tensor.dims->size()) {
            source["strides"].fail("there must be one for each axis");
        }
        constexpr double longest_span = 0x1p56;
        for (std::size_t axis = 0; strides != nullptr && axis < tensor.strides.size(); ++axis) {
            if (const auto step = static_cast<double>(tensor.strides[axis]);
                step < 0 || step * static_cast<double>((*tensor.dims)[axis]) > longest_span) {
                strides->fail("none may be negative, or reach past any memory");
            }
        }
        if (const json::Value* uid = source.given("tensor_uid")) {
            tensor.uid = uid->integer();
        }
        return tensor;
    }

    onnx::Tensor define(const json::Value& source) {
        onnx::Tensor tensor = read_tensor(source);
        if (tensor.name.empty() || !names_.insert(tensor.name).second) {
            source["name"].fail("each value needs a name of its own");
        }
        return tensor;
    }

    std::string use(const json::Value& name) const {
        if (!names_.contains(std::string(name.string()))) {
            name.fail(sformat("nothing before this gives \"{}\"", name.string()));
        }
        return std::string(name.string());
    }

    void read_argument(const json::Value& argument, onnx::Node& node) const {
        for (const json::Value& item : argument.is_array() ? argument.items() : std::span(&argument, 1)) {
            if (!item.is_object()) {
                continue;
            }
            require_known_keys(item, {"value", "number", "float", "torch"});
            if (item.members().size() != 1) {
                item.fail("an argument has one kind");
            }
            if (const auto& [kind, name] = item.members().front(); kind == "value" || kind == "number") {
                node.inputs.push_back(use(name));
            }
        }
    }

    onnx::Node read_node(const json::Value& source) {
        require_known_keys(source, {"op", "label", "module", "arguments", "results"});
        onnx::Node node{std::string(source["op"].string()), std::string(torch_domain)};
        if (split(node.op, '.').size() != 3) {
            source["op"].fail(R"(expected a library, an op and an overload, as in "aten.add.Tensor")");
        }
        node.label = source.text("label");
        for (const json::Member& argument : source["arguments"].members()) {
            read_argument(argument.value, node);
        }
        node.attributes.push_back({"arguments", json::Writer().value(source["arguments"]).text()});
        if (source.given("module") != nullptr) {
            node.attributes.push_back({"module", source.text("module")});
        }
        for (const json::Value& result : source["results"].items()) {
            node.outputs.push_back(
                result.is_null() ? "" : model_.graph.declared.emplace_back(define(result)).name);
        }
        return node;
    }

    onnx::Model model_;
    std::set<std::string> names_;
};

void check_view(const onnx::Tensor& view, const Tensor& tensor, const json::Value& source) {
    const Tensor viewed{.type = tensor.type, .dims = *view.dims, .strides = view.strides};
    if (onnx::data_type_of(view.type) != tensor.type || product(viewed.dims) != tensor.element_count() ||
        viewed.storage_elements() != tensor.storage_elements()) {
        source.fail(sformat("this is no view of {}, whose type or size differs", tensor.label()));
    }
}

}  // namespace

onnx::Model parse_torch(const json::Value& form) {
    return TorchReader().read(form);
}

onnx::Model parse_torch(const json::Value& form, const Graph& graph) {
    onnx::Model model = parse_torch(form);
    Bindings bindings(graph);
    for (const auto& [key, tensors] : {std::pair{"inputs", &model.graph.inputs},
                                       {"constants", &model.graph.constants},
                                       {"outputs", &model.graph.outputs}}) {
        for (std::size_t index = 0; index < tensors->size(); ++index) {
            const json::Value& source = form[key].items()[index];
            if (const json::Value* uid = source.given("tensor_uid")) {
                check_view((*tensors)[index], bindings.add(*uid, tensors == &model.graph.outputs), source);
            }
        }
    }
    bindings.require_every_output(form);
    return model;
}

bool is_torch(const onnx::Model& form) {
    return form.ir_version == 0 && form.opsets.contains(std::string(torch_domain));
}

std::string_view torch_name_of(onnx::Type type) {
    return torch_types[type];
}

std::string_view torch_op_name(const onnx::Node& node) {
    std::string_view name = std::string_view(node.op).substr(0, node.op.rfind('.'));
    // The recorder files the gradient of a whole op under "autograd".
    if (name.starts_with("aten.") || name.starts_with("autograd.")) {
        name.remove_prefix(name.find('.') + 1);
    }
    name.remove_suffix(name.ends_with('_') && !name.ends_with("__") ? 1 : 0);
    return name;
}

const std::string& torch_arguments(const onnx::Node& node) {
    return std::get<std::string>(node.attributes.front().value);
}

TorchValues values_of(const onnx::Model& form) {
    TorchValues values;
    for (const auto* list : {&form.graph.inputs, &form.graph.constants, &form.graph.declared}) {
        for (const onnx::Tensor& tensor : *list) {
            values.emplace(tensor.name, tensor);
        }
    }
    return values;
}

void write_torch_tensor(json::Writer& out, const onnx::Tensor& tensor) {
    out.begin_object().field("name", tensor.name);
    if (!tensor.label.empty()) {
        out.field("label", tensor.label);
    }
    out.field("type", torch_types[tensor.type]).field("dims", tensor.dims);
    if (!tensor.strides.empty() && tensor.strides != packed_strides(*tensor.dims)) {
        out.field("strides", tensor.strides);
    }
    if (tensor.uid) {
        out.field("tensor_uid", *tensor.uid);
    }
    if (!tensor.gradient_of.empty()) {
        out.field("gradient_of", tensor.gradient_of);
    }
    out.end_object();
}

void write_torch_node(json::Writer& out, const onnx::Node& node, const TorchValues& values) {
    out.begin_object().field("op", node.op);
    if (!node.label.empty()) {
        out.field("label", node.label);
    }
    if (node.attributes.size() > 1) {
        out.field("module", std::get<std::string>(node.attributes.back().value));
    }
    out.key("arguments").literal(torch_arguments(node)).key("results").begin_array();
    for (const std::string& name : node.outputs) {
        if (name.empty()) {
            out.null();
        } else {
            write_torch_tensor(out, values.at(name));
        }
    }
    out.end_array().end_object();
}

void write_torch(json::Writer& out, const onnx::Model& form) {
    const auto write_list = [&](std::string_view key, const std::vector<onnx::Tensor>& tensors) {
        out.key(key).begin_array();
        for (const onnx::Tensor& tensor : tensors) {
            write_torch_tensor(out, tensor);
        }
        out.end_array();
    };
    out.begin_object();
    write_list("inputs", form.graph.inputs);
    if (!form.graph.constants.empty()) {
        write_list("constants", form.graph.constants);
    }
    const TorchValues values = values_of(form);
    out.key("nodes").begin_array();
    for (const onnx::Node& node : form.graph.nodes) {
        write_torch_node(out, node, values);
    }
    out.end_array();
    write_list("outputs", form.graph.outputs);
    out.end_object();
}

}  // namespace claimgate::native
