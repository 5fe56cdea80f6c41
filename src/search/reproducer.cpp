#include "search/reproducer.hpp"

#include "numerics/inputs.hpp"
#include "programs/program.hpp"
#include "verify/case_data.hpp"

namespace claimgate::search {
namespace {

void ask_for_script(const Case& subject, const Record& record, const fs::path& folder,
                    importing::PythonHelper& python) {
    onnx::Model form = *subject.graph.native->program();
    const bool is_torch = native::is_torch(form);
    const TensorData data = numerics::make_inputs(subject.graph, subject.metadata.seed, fills_of(subject));
    const TensorViews inputs = views_of(data);
    std::vector<std::span<const std::byte>> attachments(1);
    json::Writer request;
    request.begin_object().field("service", is_torch ? "torch" : "onnx").field("do", "reproduce");
    request.field("folder", to_hex(folder.string()))
        .field("engine", record.engine)
        .key("inputs")
        .begin_array();
    for (auto* list : {&form.graph.inputs, &form.graph.constants}) {
        for (onnx::Tensor& tensor : *list) {
            const std::span bytes = tensor.uid ? inputs.at(*tensor.uid) : std::span<const std::byte>();
            if (!is_torch && tensor.uid && onnx::bits_of(tensor.type) < 8) {
                throw Error("it has a type that is narrower than a byte");
            }
            if (!is_torch && list == &form.graph.constants) {
                tensor.bytes = tensor.bytes.value_or(
                    std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
                continue;
            }
            request.begin_object()
                .field("type", onnx::types[tensor.type])
                .field("dims", tensor.dims)
                .end_object();
            attachments.push_back(tensor.bytes ? std::as_bytes(std::span(*tensor.bytes)) : bytes);
        }
    }
    const std::string encoded = is_torch ? native_json_of(form) : onnx::encode_model(form);
    attachments.front() = std::as_bytes(std::span(encoded));
    create_folder(folder);
    python.ask(request.end_array(), attachments);
}

}  // namespace

std::string write_reproducer(const Shrunk& shrunk, const fs::path& bundle,
                             const std::optional<std::string>& python) {
    const Case subject = shrunk.specimen.as_case();
    if (subject.graph.native == nullptr || subject.graph.native->program() == nullptr ||
        subject.graph.native->kernel ||
        shrunk.record.checks.failed_pass.value_or(Pass::Ordinary) != Pass::Ordinary) {
        return "";
    }
    try {
        ask_for_script(subject, shrunk.record, bundle / "report", *programs::borrow_python(python));
        return (bundle / "report" / "reproduce.py").string();
    } catch (const Interrupted&) {
        throw;
    } catch (const Error& error) {
        return sformat("none, since {}", error.what());
    }
}

}  // namespace claimgate::search
