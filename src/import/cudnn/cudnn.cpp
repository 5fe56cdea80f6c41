#include "import/cudnn/cudnn.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/overloaded.hpp"
#include "graph/op_keys.hpp"

namespace claimgate::importing {
namespace {

bool starts_with_context(std::string_view after_brace) {
    return trim(after_brace).starts_with("\"context\"");
}

// No name that the frontend logs has a brace in it.
bool has_closed_braces(std::string_view text) {
    return std::ranges::count(text, '{') <= std::ranges::count(text, '}');
}

template <class Spelling>
auto word_at(const json::Value& node, std::string_view key, const Spelling& spelling,
             std::string_view suffix = "") {
    const std::string word = lowercase(node[key].string());
    const auto known = spelling.find(word) ? spelling.find(word) : spelling.find(word + std::string(suffix));
    require_expressible(known.has_value(), sformat("graphs have no {} {}", key, word));
    return *known;
}

// Later releases write a float as the hexadecimal digits of its bits.
float real_in(const json::Value& value) {
    if (!value.is_string()) {
        return static_cast<float>(value.number());
    }
    const std::string_view digits = value.string();
    std::uint32_t bits = 0;
    const char* const end = digits.data() + digits.size();
    if (digits.size() != 8 || std::from_chars(std::to_address(digits.begin()), end, bits, 16).ptr != end) {
        throw Error(sformat("\"{}\" is not the bits of a float", digits));
    }
    return std::bit_cast<float>(bits);
}

op::Convolution convolution_in(const json::Value& node, op::Convolution::Direction direction) {
    using enum op::Convolution::Mode;
    return {.direction = direction,
            .mode = node.text("math_mode") == "CONVOLUTION" ? Flipped : CrossCorrelation};
}

op::Sdpa attention_in(const json::Value& node, bool is_backward) {
    op::Sdpa sdpa{.backward = is_backward ? std::optional(op::Sdpa::Gradients{}) : std::nullopt};
    const bool is_at_bottom = node.text("diagonal_alignment") == "BOTTOM_RIGHT";
    sdpa.alignment = is_at_bottom ? op::Sdpa::Alignment::BottomRight : op::Sdpa::Alignment::TopLeft;
    return sdpa;
}

// With its form and its choices among words, but no port and no other setting.
op::Any op_for(const json::Value& node) {
    using enum op::Convolution::Direction;
    const std::string tag = node.text("tag");
    const std::map<std::string_view, std::function<op::Any()>> ops{
        {"CONV_FPROP", [&] { return convolution_in(node, Forward); }},
        {"CONV_DGRAD", [&] { return convolution_in(node, Data); }},
        {"CONV_WGRAD", [&] { return convolution_in(node, Weights); }},
        {"MATMUL", [] { return op::Matmul{}; }},
        {"POINTWISE", [&] { return op::Pointwise{word_at(node, "mode", pointwise_modes, "_op")}; }},
        {"REDUCTION", [&] { return op::Reduction{word_at(node, "mode", op::Reduction::modes)}; }},
        {"RESAMPLE",
         [&] {
             return op::Resample{.mode = word_at(node, "resample_mode", op::Resample::modes),
                                 .padding = node.given("padding_mode") != nullptr
                                                ? word_at(node, "padding_mode", op::Resample::paddings)
                                                : op::Resample::Padding::NotSet};
         }},
        {"BATCHNORM", [] { return op::BatchnormTraining{}; }},
        {"BATCHNORM_INFERENCE", [] { return op::BatchnormInference{}; }},
        {"DBN", [] { return op::BatchnormBackward{}; }},
        {"LAYER_NORM", [] { return op::Layernorm{}; }},
        {"LAYER_NORM_BPROP", [] { return op::LayernormBackward{}; }},
        {"RMS_NORM", [] { return op::RmsNorm{}; }},
        {"RMS_NORM_BPROP", [] { return op::RmsNormBackward{}; }},
        {"SDPA", [&] { return attention_in(node, false); }},
        {"SDPA_FWD", [&] { return attention_in(node, false); }},
        {"SDPA_BWD", [&] { return attention_in(node, true); }},
        {"BLOCK_SCALE_QUANTIZE", [] { return op::BlockScaleQuantize{}; }},
        {"BLOCK_SCALE_DEQUANTIZE", [] { return op::BlockScaleDequantize{}; }}};
    require_expressible(ops.contains(tag), sformat("graphs have no node like {}", tag));
    return ops.at(tag)();
}

void read_settings(const json::Value& node, op::Any& any) {
    op::for_each_setting(any, [&](std::string_view key, auto& setting) {
        if (const json::Value* value = node.given(key)) {
            Overloaded{[&](Dims& list) { list = value->integers(); },
                       [&](bool& truth) { truth = value->boolean(); },
                       [&](std::optional<float>& number) { number = real_in(*value); },
                       [&](std::optional<std::int64_t>& number) { number = value->integer(); },
                       [](const auto& /*chosen_already*/) {}}(setting);
        }
    });
    // cuDNN has the later meaning of these two, and our graphs the earlier.
    if (auto* sdpa = std::get_if<op::Sdpa>(&any)) {
        sdpa->left_bound = sdpa->left_bound ? std::optional(*sdpa->left_bound - 1) : std::nullopt;
        sdpa->scale_value = sdpa->scale ? sdpa->scale_value : sdpa->scale_value.value_or(1);
    }
}

// Whether cuDNN's port is ours of that name.
bool is_same_port(std::string_view theirs, std::string_view ours, bool is_attention) {
    const std::string name = lowercase(theirs);
    if (is_attention && (name == "bias" || name == "attn_scale")) {
        return ours == (name == "bias" ? "attn_mask" : "scale");
    }
    return name == ours || name + "iance" == ours || (name == "inv_variance" && ours == "inv_rms") ||
           (name == "x" && ours == "in") || (name == "y" && ours == "out");
}

class LoggedGraph {
public:
    explicit LoggedGraph(const json::Value& root) : root_(root), context_(root["context"]) {}

    Candidate read() {
        const std::span nodes = root_["nodes"].items();
        require_expressible(!nodes.empty(), "it has no node");
        builder_.compute_in(type_in(nodes.front(), "compute_data_type", "compute_data_type"));
        for (const json::Value& node : nodes) {
            add(node);
        }
        return builder_.candidate();
    }

private:
    DataType type_in(const json::Value& holder, std::string_view key, std::string_view default_key) const {
        const bool has_own = holder.given(key) != nullptr && holder.text(key) != "NOT_SET";
        if (!has_own && context_.given(default_key) == nullptr) {
            return DataType::Float;
        }
        return has_own ? word_at(holder, key, data_types) : word_at(context_, default_key, data_types);
    }

    // Later releases list the tensors and refer to their uids. Earlier ones keep them by name.
    const json::Value& tensor_at(const json::Value& reference) const {
        const json::Value& tensors = root_["tensors"];
        if (tensors.is_object()) {
            return tensors[reference.is_string() ? std::string(reference.string())
                                                 : std::to_string(reference.integer())];
        }
        for (const json::Value& tensor : tensors.items()) {
            if (tensor["uid"].integer() == reference.integer()) {
                return tensor;
            }
        }
        throw Error(sformat("no tensor has the uid {}", reference.integer()));
    }

    Shape shape_of(const json::Value& tensor) const {
        require_expressible(tensor.given("ragged_offset_uid") == nullptr,
                            "the log does not give the offsets of a ragged tensor");
        require_expressible(
            tensor.text("reordering_type") == "NONE" || tensor.given("reordering_type") == nullptr,
            "graphs have no reordered tensors");
        Shape shape{type_in(tensor, "data_type",
                            tensor.flag("is_virtual") ? "intermediate_data_type" : "io_data_type"),
                    tensor["dim"].integers(), tensor["stride"].integers()};
        if (shape.strides.size() != shape.dims.size()) {
            shape.strides.clear();
        }
        return shape;
    }

    Uid input_for(const json::Value& tensor, const std::string& port) {
        if (!uids_.contains(&tensor)) {
            const json::Value* given = tensor.given("pass_by_value");
            const json::Value* value = given != nullptr && given->is_object() ? given->given("value") : given;
            if (value != nullptr &&
                (value->is_number() || (value->is_string() && value->string().size() == 8))) {
                uids_[&tensor] = builder_.scalar(port, real_in(*value));
            } else if (port == "epsilon") {
                uids_[&tensor] = builder_.scalar(port, assumed_epsilon(builder_));
            } else {
                uids_[&tensor] = builder_.input(port, shape_of(tensor));
                builder_[uids_[&tensor]].is_runtime_scalar = tensor.flag("is_pass_by_value");
            }
        }
        return uids_.at(&tensor);
    }

    void add(const json::Value& node) {
        op::Any any = op_for(node);
        std::size_t ports_taken = 0;
        std::map<const json::Value*, std::string> results;
        op::for_each_port(any, [&](std::string_view name, auto& port, bool is_output) {
            for (const auto& [theirs, reference] : node[is_output ? "outputs" : "inputs"].members()) {
                if (!reference.is_null() &&
                    is_same_port(theirs, name, std::holds_alternative<op::Sdpa>(any))) {
                    const json::Value& tensor = tensor_at(reference);
                    port = is_output ? uids_[&tensor] = builder_.result(shape_of(tensor))
                                     : input_for(tensor, std::string(name));
                    ++ports_taken;
                    if (is_output) {
                        results[&tensor] = name;
                    }
                    return;
                }
            }
            require_expressible(std::is_same_v<decltype(port), op::Port&>,
                                sformat("its {} has no {}", node.text("tag"), name));
        });
        require_expressible(ports_taken == ports_in(node["inputs"]) + ports_in(node["outputs"]),
                            sformat("its {} has a port that graphs lack", node.text("tag")));
        read_settings(node, any);
        std::visit(Overloaded{[&]<op::OneOf<op::Layernorm, op::LayernormBackward> Norm>(Norm& norm) {
                                  norm.normalized_dim_count = op::rms_norm_axis_count(
                                      builder_[norm.x].dims, builder_[norm.scale].dims);
                              },
                              [](auto& /*other*/) {}},
                   any);
        builder_.add(any);
        builder_.last_node_computes_in(type_in(node, "compute_data_type", "compute_data_type"));
        for (const auto& [tensor, name] : results) {
            Tensor& made = builder_[uids_.at(tensor)];
            made.type = shape_of(*tensor).type;
            if (!tensor->flag("is_virtual")) {
                builder_.output(made.uid, name, {made.type, made.dims, made.strides});
            }
        }
    }

    static std::size_t ports_in(const json::Value& side) {
        return std::ranges::count_if(side.members(),
                                     [](const json::Member& port) { return !port.value.is_null(); });
    }

    const json::Value& root_;
    const json::Value& context_;
    CaseBuilder builder_;
    std::map<const json::Value*, Uid> uids_;
};

}  // namespace

std::optional<LogRecord> find_cudnn_record(std::string_view line) {
    const std::size_t start = line.find('{');
    if (start == std::string_view::npos || !starts_with_context(line.substr(start + 1)) ||
        line.find("\"cudnn_frontend_version\"") == std::string_view::npos) {
        return std::nullopt;
    }
    return LogRecord{"a cuDNN graph", line.substr(start), has_closed_braces(line)};
}

bool continues_cudnn_record(std::string_view so_far, std::string_view next) {
    if (trim(so_far) == "{") {
        return starts_with_context(next);
    }
    return trim(so_far).starts_with("{ ") && starts_with_context(trim(so_far).substr(1)) &&
           !has_closed_braces(so_far);
}

std::vector<Candidate> cudnn_graphs(std::string_view record) {
    const json::Document document(std::string(record), "the graph");
    return {LoggedGraph(document.root()).read()};
}

}  // namespace claimgate::importing
