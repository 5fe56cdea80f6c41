#include "graph/native.hpp"

#include "graph/native_binding.hpp"

namespace claimgate {

namespace native {

const Tensor& Bindings::add(const json::Value& uid, bool is_written) {
    const Tensor* tensor = graph_.find_tensor(uid.integer());
    if (tensor == nullptr || tensor->is_virtual || tensor->baked) {
        uid.fail(sformat("no tensor with a buffer has the uid {}", uid.integer()));
    }
    if (graph_.is_output(*tensor) != is_written) {
        uid.fail(sformat("{} is not an {} of the graph", tensor->label(), is_written ? "output" : "input"));
    }
    bound_.insert(tensor->uid);
    return *tensor;
}

void Bindings::require_every_output(const json::Value& form) const {
    for (const Tensor* output : graph_.outputs()) {
        if (!bound_.contains(output->uid)) {
            form.fail(sformat("nothing in this form writes {}", output->label()));
        }
    }
}

// Checks that the model could run on the graph's buffers.
onnx::Model parse_onnx(const json::Value& form, const Graph& graph) {
    onnx::Model model = onnx::parse_model(form);
    Bindings bindings(graph);
    for (const auto& [key, tensors] : {std::pair{"inputs", &model.graph.inputs},
                                       {"constants", &model.graph.constants},
                                       {"outputs", &model.graph.outputs}}) {
        const bool is_written = tensors == &model.graph.outputs;
        for (std::size_t index = 0; index < tensors->size(); ++index) {
            const onnx::Tensor& own = (*tensors)[index];
            const json::Value& source = form[key].items()[index];
            if (own.uid) {
                const Tensor& tensor = bindings.add(source["tensor_uid"], is_written);
                const std::int64_t has =
                    divide_up(tensor.storage_bytes(), tensor.type == DataType::Int4 && !is_written ? 2 : 1);
                if (const std::int64_t wanted = onnx::bytes_of(own.type, *own.dims); has != wanted) {
                    source.fail(sformat("this takes {}, but {} has {}", counted(wanted, "byte"),
                                        tensor.label(), has));
                }
            } else if (!is_written && !own.bytes &&
                       (!own.dims || product(*own.dims) > 0 || onnx::bits_of(own.type) == 0)) {
                source.fail("this needs a tensor_uid or its values, unless it is empty");
            }
        }
    }
    bindings.require_every_output(form);
    return model;
}

}  // namespace native

std::string native_json_of(const onnx::Model& program, const json::Value* kernel) {
    json::Writer out;
    if (native::is_torch(program)) {
        native::write_torch(out.begin_object().key("torch"), program);
    } else {
        onnx::write_model(out.begin_object().key("onnx"), program);
    }
    if (kernel != nullptr) {
        out.field("kernel", *kernel);
    }
    return out.end_object().text();
}

Native parse_native(const json::Value& source, const Graph& graph) {
    Native forms;
    for (const auto& [kind, form] : source.members()) {
        if (form.is_null()) {
            continue;
        }
        if (kind == "onnx") {
            forms.onnx = native::parse_onnx(form, graph);
        } else if (kind == "torch") {
            forms.torch = native::parse_torch(form, graph);
        } else if (kind == "kernel") {
            if (source.given("torch") == nullptr || source.given("onnx") != nullptr) {
                form.fail("a kernel needs a PyTorch form as its reference, and no ONNX form");
            }
            forms.kernel = native::parse_kernel(form);
        } else if (kind == "onednn") {
            forms.onednn = native::parse_onednn(form, graph);
        } else if (kind == "not_as_logged") {
            forms.not_as_logged = form.string();
        } else {
            forms.has_unknown_kind = true;
        }
    }
    return forms;
}

}  // namespace claimgate
