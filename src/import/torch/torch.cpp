#include "import/torch/torch.hpp"

#include <algorithm>

#include "base/json_writer.hpp"
#include "import/torch/cases.hpp"
#include "import/tree/naming.hpp"
#include "logs/lines.hpp"

namespace claimgate::importing {
namespace {

void add_remark(Findings& findings, const std::string& remark) {
    if (std::ranges::count(findings.remarks, remark) == 0) {
        findings.remarks.push_back(remark);
    }
}

Candidate as_program(const json::Value& source, onnx::Model form, const std::string& type) {
    const std::string why = source.text("why_not_compared");
    if (!why.empty()) {
        form.graph.outputs.clear();
    }
    Candidate candidate = program_case(std::move(form), type, source["fills"]);
    if (!why.empty() && candidate.depth.level == Level::Executable) {
        candidate.depth.why_not_full = why;
    }
    return candidate;
}

// Its ops are also recorded one by one, and counted there.
void add_region(const json::Value& source, const onnx::Model& form, Findings& findings) {
    constexpr double most_multiply_adds = 2e11;
    Candidate candidate = as_program(source, form, "TorchProgram");
    candidate.origin = candidate.node = source.text("region");
    candidate.title = plain_name(candidate.origin);
    const native::TorchValues values = native::values_of(form);
    double arithmetic = 0;
    for (const onnx::Node& node : form.graph.nodes) {
        try {
            const TorchCall call(node, values);
            for (const TorchLowering& lowering : lower(call)) {
                arithmetic += arithmetic_in(lowering.finish());
            }
        } catch (const Error&) {
            continue;  // Matmuls and convolutions, which are nearly all of it, have rules.
        }
    }
    if (arithmetic > most_multiply_adds && candidate.depth.level == Level::Full) {
        candidate.depth = {Level::Executable,
                           sformat("too large to check at full: it takes over {} billion multiply-adds",
                                   most_multiply_adds / 1e9)};
    }
    findings.candidates.push_back(std::move(candidate));
}

void add_op(const json::Value& source, const onnx::Model& form, std::uint64_t count, Findings& findings) {
    const native::TorchValues values = native::values_of(form);
    const TorchCall call(form.graph.nodes.front(), values);
    std::vector<Candidate> made;
    try {
        made = cases_in_our_ops(form);
    } catch (const Error&) {
        require_expressible(!call.node.op.starts_with("autograd."), no_equivalent);
        made = {as_program(source, form, "Torch" + camel_case(plain_name(call.name())))};
        const std::optional<double> arithmetic = arithmetic_of(call, values, source.flag("is_pointwise"));
        made.front().arithmetic = arithmetic.value_or(made.front().arithmetic);
        findings.ops_of_unknown_size += arithmetic || made.front().depth.level == Level::Full ? 0 : count;
    }
    Work work{count};
    for (Candidate& candidate : made) {
        candidate.origin = candidate.node = call.node.op;
        work.arithmetic += static_cast<double>(count) * candidate.arithmetic;
        findings.candidates.push_back(std::move(candidate));
    }
    findings.count(work, made.size());
}

}  // namespace

void add_torch_call(const json::Value& source, std::uint64_t count, Findings& findings) {
    const bool is_region = source.given("region") != nullptr;
    const std::string name = is_region ? "the region " + source.text("region") : source.text("name");
    const auto leave_out = [&](const std::string& reason) {
        findings.left_out[{name, reason}] += count;
        findings.ops_of_unknown_size += count;
    };
    if (source.given("left_out") != nullptr) {
        return leave_out(source.text("left_out"));
    }
    try {
        const onnx::Model form = native::parse_torch(source["form"]);
        require_expressible(!form.graph.nodes.empty(), "it has no op");
        if (is_region) {
            add_region(source, form, findings);
        } else {
            add_op(source, form, count, findings);
        }
        for (const json::Value& remark : items_under(source, "remarks")) {
            add_remark(findings, std::string(remark.string()));
        }
    } catch (const Inexpressible& reason) {
        leave_out(reason.cause());
    } catch (const Error& error) {
        // The program has run, perhaps for hours, so one odd call must not cost all the others.
        leave_out("its call is of a form that is not known: " + error.cause());
    }
}

Findings read_torch_trace(const fs::path& folder) {
    // In the order of their text, so that ids do not depend on which process came first.
    std::map<std::string, std::uint64_t> counts;
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
        read_lines(file.path(), {[&](std::string_view text) {
                       // A process that was killed may have left half a line.
                       if (text.ends_with(R"("is_complete": true})")) {
                           const json::Document line(std::string(text), "the trace");
                           counts[json::Writer().value(line.root()["call"]).text()] +=
                               line.root()["count"].integer();
                       }
                   }});
    }
    Findings findings;
    for (const auto& [text, count] : counts) {
        add_torch_call(json::Document(text, "the trace").root(), count, findings);
    }
    return findings;
}

}  // namespace claimgate::importing
