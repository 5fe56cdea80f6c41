#include "checks/recorded_check.hpp"

#include "graph/native.hpp"
#include "import/import.hpp"
#include "import/torch/cases.hpp"
#include "import/tree/naming.hpp"
#include "results/notes.hpp"

namespace claimgate::checks {

RecordedCheck::RecordedCheck(const importing::PythonHelper::Reply& reply) {
    const json::Value& source = reply.document.root();
    const json::Value& kernel = source["kernel"];
    const json::Document no_fills("{}", "");
    candidate_ = importing::program_case(native::parse_torch(source["form"]), "TorchProgram", no_fills.root(),
                                         &kernel);
    candidate_.title = kernel.text("name");
    candidate_.origin = kernel.text("test");

    const Case subject = as_case();
    auto example = reply.attachments.begin();
    const onnx::Graph& form = subject.graph.native->torch->graph;
    for (const auto* tensors : {&form.inputs, &form.constants}) {
        for (const onnx::Tensor& tensor : *tensors) {
            if (tensor.uid) {
                FileWriter file(subject.golden.file(*tensor.uid));
                file.write(example->raw());
                file.flush();
            }
            ++example;
        }
    }
}

Case RecordedCheck::as_case() const {
    Case made = make_case(candidate_.title, candidate_.graph, candidate_.metadata);
    made.golden = GoldenFiles({.folder = folder_.path(), .stem = "examples"}, nullptr);
    return made;
}

bool RecordedCheck::pin(const fs::path& tree) const {
    // Of "tests/test_norms.py::test_rms[half]", that is "test_norms".
    const std::string file = fs::path(split(candidate_.origin, ':').front()).stem().string();
    importing::Input input{.name = importing::plain_name(file),
                           .findings = importing::Findings{{candidate_}}};
    const Case subject = as_case();
    for (const Tensor* tensor : subject.graph.inputs()) {
        input.findings.candidates.front().golden[tensor->uid] = read_file(subject.golden.file(tensor->uid));
    }
    return importing::add_to_tree({input}, {tree}).new_case_count() > 0;
}

std::vector<std::string> told(const Checks& checks) {
    std::vector<std::string> all;
    for (const auto* phrases : {&checks.liberties, &checks.notes}) {
        std::ranges::transform(*phrases, std::back_inserter(all), notes::told);
    }
    return all;
}

void write_verdict(json::Writer& out, Outcome outcome, const std::string& reason, const Checks& checks) {
    out.field("outcome", info(outcome).id).field("label", info(outcome).label).field("reason", reason);
    out.field("passes", pass_names.of_all(checks.passes));
    out.field("failed_pass",
              checks.failed_pass ? std::optional(pass_names[*checks.failed_pass]) : std::nullopt);
    out.field("elements", checks.elements).field("unjudged_elements", checks.unjudged_elements);
    out.field("notes", told(checks));
}

}  // namespace claimgate::checks
