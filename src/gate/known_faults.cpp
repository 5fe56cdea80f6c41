#include "gate/known_faults.hpp"

#include <algorithm>

#include "graph/native.hpp"
#include "results/notes.hpp"

namespace claimgate {
namespace {

template <DataType type>
bool has_type(const Graph& graph) {
    return std::ranges::count(graph.tensors, type, &Tensor::type) > 0;
}

bool has_16_bit_tensor(const Graph& graph) {
    return std::ranges::any_of(graph.tensors, has_16_bits, &Tensor::type);
}

bool has_gaps(const Graph& graph) {
    return std::ranges::any_of(graph.tensors, [](const Tensor& tensor) {
        return !tensor.is_virtual && tensor.storage_elements() > tensor.element_count();
    });
}

bool has_one_causal_query(const Graph& graph) {
    const auto* sdpa = std::get_if<op::Sdpa>(&graph.nodes.front().op);
    return sdpa != nullptr && sdpa->band().right && graph.tensor(sdpa->q).dims.rbegin()[1] == 1;
}

bool has_trailing_padding(const Graph& graph) {
    const auto* pooling = std::get_if<op::Resample>(&graph.nodes.front().op);
    return pooling != nullptr &&
           std::ranges::any_of(pooling->post_padding, [](std::int64_t pad) { return pad > 0; });
}

bool has_onnx_ops(const Graph& graph, std::initializer_list<std::string_view> ops) {
    const onnx::Model* form = graph.native != nullptr ? graph.native->program() : nullptr;
    return form != nullptr && std::ranges::all_of(ops, [&](std::string_view op) {
               return std::ranges::count(form->graph.nodes, op, &onnx::Node::op) > 0;
           });
}

bool transposes_halves_into_matmul(const Graph& graph) {
    return has_onnx_ops(graph, {"Transpose", "MatMul"}) && has_type<DataType::Half>(graph);
}

bool has_attention_in_pieces(const Graph& graph) {
    return has_onnx_ops(graph, {"Transpose", "MatMul", "Softmax"});
}

// What sets a bug's failures apart from others. A bug with no such marks is not listed.
struct KnownBug {
    std::string_view example;
    std::string_view seen_in;
    std::string_view fixed_by;  // The first version known to be right, if any is.
    std::string_view op;        // One of the graph's, by its common name. Empty for any.
    std::string_view fails_by;  // A pass, or an outcome. Empty for any.
    bool (*applies)(const Graph&) = nullptr;
    std::string_view says = "*";  // A glob on the reason.
};

constexpr auto bugs_of_onnxruntime = std::to_array<KnownBug>({
    {"onnxruntime-bugs/quick/LayernormLargeMean", "1.20.1 and 1.24.2", "1.27", "layernorm", "large-mean"},
    {"onnxruntime-bugs/quick/CausalSingleQuery", "1.24.2", "1.32", "attention", "ordinary",
     has_one_causal_query},
    {"onnxruntime-bugs/quick/GroupedHeadsWithMask", "1.24.2", "1.26", "attention", "execution-failed",
     nullptr, "*running Attention node*mask*"},
    {"onnxruntime-bugs/quick/LogSumExpBesideMask", "1.24.2 and 1.32.0", "", "attention", "large-values",
     nullptr, "*actual -inf*"},
    {"onnxruntime-bugs/quick/FullyMaskedRow", "1.24.2", "1.32", "attention", "", nullptr,
     "*expected 0, actual *nan*"},
    {"onnxruntime-bugs/quick/SoftplusHalf", "1.24.2 and 1.32.0", "", "softplus", "large-values",
     has_type<DataType::Half>},
    {"onnxruntime-bugs/quick/SoftplusDouble", "1.24.2 and 1.32.0", "", "softplus", "large-values",
     has_type<DataType::Double>},
    {"onnxruntime-bugs/quick/AveragePoolingTrailingPad", "1.24.2", "1.32", "average pooling", "ordinary",
     has_trailing_padding},
    {"onnxruntime-bugs/quick/TanhGeluDouble", "1.24.2 and 1.32.0", "", "tanh GELU", "ordinary",
     has_type<DataType::Double>},
    {"onnxruntime-bugs/quick/EluNearZero", "1.24.2 and 1.32.0", "", "ELU", "small-values"},
    {"fusion-bugs/quick/TransposeMatmulHalf", "1.24.2 and 1.32.0", "", "", "crashed",
     transposes_halves_into_matmul},
});

constexpr auto bugs_of_onednn = std::to_array<KnownBug>({
    {"onednn-bugs/quick/EluNearZero", "2.6.3 and 3.13.4", "", "ELU", "small-values"},
    {"onednn-bugs/quick/EluBackwardTinyInput", "2.6.3", "3.13", "ELU backward", "large-values"},
    {"onednn-bugs/quick/RmsNormBackward", "3.13.4", "", "RMSNorm backward", "ordinary"},
    {"onednn-bugs/quick/LayernormPaddedRows", "3.13.4", "", "layernorm", "ordinary", has_gaps},
    {"onednn-bugs/quick/LayernormBackwardPaddedRows", "2.6.3 and 3.13.4", "", "layernorm backward",
     "ordinary", has_gaps},
});

constexpr auto bugs_of_pytorch = std::to_array<KnownBug>({
    {"pytorch-bugs/quick/LayernormBackward", "2.5.1 and 2.14.1", "", "layernorm backward", "mismatch",
     has_16_bit_tensor},
    {"pytorch-bugs/quick/BatchnormBackward", "2.5.1 and 2.14.1", "", "batchnorm backward", "mismatch",
     has_16_bit_tensor},
    {"pytorch-bugs/quick/AveragePoolingBackward", "2.5.1 and 2.14.1", "", "average pooling backward",
     "mismatch", has_16_bit_tensor},
    {"pytorch-bugs/quick/MaxPoolingBackward", "2.5.1 and 2.14.1", "", "max pooling backward", "mismatch",
     has_16_bit_tensor},
    {"pytorch-bugs/quick/RsqrtTail", "2.5.1 and 2.14.1", "", "rsqrt", "mismatch", has_type<DataType::Half>},
});

constexpr auto bugs_of_openvino = std::to_array<KnownBug>({
    {"openvino-bugs/quick/EluNearZero", "2026.5.1", "", "ELU", "small-values"},
    {"openvino-bugs/quick/AttentionTransposedQuery", "2026.5.1", "", "", "mismatch", has_attention_in_pieces,
     "*fusion of*(Transpose)*(Softmax)*"},
});

std::span<const KnownBug> bugs_of(std::string_view engine) {
    if (engine.starts_with("OPENVINO_")) {
        return bugs_of_openvino;
    }
    if (engine == "ORT_CPU") {
        return bugs_of_onnxruntime;
    }
    if (engine.starts_with("ONEDNN_")) {
        return bugs_of_onednn;
    }
    return engine.starts_with("TORCH_CPU") ? bugs_of_pytorch : std::span<const KnownBug>();
}

std::vector<std::int64_t> numbers_of_version(std::string_view version) {
    std::vector<std::int64_t> numbers;
    for (const std::string_view part : split(version, '.')) {
        numbers.push_back(parse_integer(part).value_or(0));
    }
    return numbers;
}

bool resembles(const KnownBug& bug, const Record& record, const Graph& graph, const Engine& engine) {
    const std::optional<Pass>& pass = record.checks.failed_pass;
    return (bug.fixed_by.empty() ||
            numbers_of_version(engine.info.version) < numbers_of_version(bug.fixed_by)) &&
           (bug.op.empty() || std::ranges::count(split(record.ops, '+'), bug.op, trim) > 0) &&
           (bug.fails_by.empty() || bug.fails_by == info(record.outcome).id ||
            (pass && bug.fails_by == pass_names[*pass])) &&
           (bug.applies == nullptr || bug.applies(graph)) && glob_matches(bug.says, record.reason);
}

}  // namespace

void name_known_fault(Record& record, const Graph& graph, const Engine& engine) {
    if (!record.fails || !is_fault_of_engine(record.outcome)) {
        return;
    }
    const std::span bugs = bugs_of(engine.info.name);
    const auto bug = std::ranges::find_if(
        bugs, [&](const KnownBug& each) { return resembles(each, record, graph, engine); });
    if (bug != bugs.end()) {
        record.reason +=
            sformat("\nthis resembles a known bug, examples/{}, which was seen in {}{}", bug->example,
                    bug->seen_in, bug->fixed_by.empty() ? "" : sformat(" and is gone in {}", bug->fixed_by));
    }
    if (record.outcome == Outcome::Mismatch && has_type<DataType::Float>(graph) &&
        glob_matches("*INFERENCE_PRECISION_HINT=bf16*", engine.plugin->info().settings) &&
        std::ranges::count(record.checks.liberties, notes::allowance(Allowance::BFloat16Tensors)) == 0) {
        record.reason +=
            "\nOpenVINO runs float models in bfloat16 here. Turn that off with the option "
            "INFERENCE_PRECISION_HINT=f32, "
            "or give the engine the allowance bfloat16-tensors";
    }
    if (engine.info.name.starts_with("OPENVINO_") && record.checks.failed_pass == Pass::FullRange &&
        has_type<DataType::Int64>(graph)) {
        record.reason += "\nOpenVINO keeps int64 in 32 bits. If your values fit, skip this pass for the case";
    }
}

}  // namespace claimgate
