#include "graph/parse_node.hpp"

#include <algorithm>
#include <array>

namespace claimgate {
namespace {

constexpr std::string_view port_suffix = "_tensor_uid";

// One side of a node. Every port read through it is added to the node's list for that side.
class Ports {
public:
    Ports(const json::Value& node, std::string_view side, const Graph& graph, std::vector<Uid>& uids)
        : object_(node.given(side) != nullptr ? node[side] : node), graph_(graph), uids_(uids) {}

    // Some node types keep their ports on the node itself.
    const json::Value& object() const { return object_; }

    Uid operator[](std::string_view port) const {
        if (const json::Value* uid = find(port)) {
            return add(*uid);
        }
        object_.fail(sformat("the key \"{}{}\" is missing", port, port_suffix));
    }

    op::Port optional(std::string_view port) const {
        const json::Value* uid = find(port);
        return uid != nullptr ? op::Port(add(*uid)) : std::nullopt;
    }

    std::vector<Uid> list(std::string_view port) const {
        std::vector<Uid> uids;
        if (const json::Value* array = find(port)) {
            for (const json::Value& uid : array->items()) {
                uids.push_back(add(uid));
            }
        }
        return uids;
    }

    Uid add(const json::Value& uid) const {
        if (graph_.find_tensor(uid.integer()) == nullptr) {
            uid.fail(sformat("no tensor has the uid {}", uid.integer()));
        }
        return uids_.emplace_back(uid.integer());
    }

    // Adds the ports in use that are not among `known`, and appends their names.
    void add_others(std::initializer_list<std::string_view> known, std::vector<std::string>& names) const {
        for (const auto& [key, uid] : object_.members()) {
            const std::string_view port = key.substr(0, key.size() - port_suffix.size());
            if (key.ends_with(port_suffix) && !uid.is_null() &&
                std::ranges::find(known, port) == known.end()) {
                add(uid);
                names.emplace_back(port);
            }
        }
    }

private:
    const json::Value* find(std::string_view port) const {
        for (const auto& [key, value] : object_.members()) {
            if (key.starts_with(port) && key.substr(port.size()) == port_suffix && !value.is_null()) {
                return &value;
            }
        }
        return nullptr;
    }

    const json::Value& object_;
    const Graph& graph_;
    std::vector<Uid>& uids_;
};

struct Reader {
    const json::Value& node;
    Ports in;
    Ports out;

    const Ports& side(bool written) const { return written ? out : in; }
};

std::optional<float> optional_float(const json::Value& object, std::string_view key) {
    const json::Value* value = object.given(key);
    return value != nullptr ? std::optional(static_cast<float>(value->number())) : std::nullopt;
}

std::optional<std::int64_t> optional_integer(const json::Value& object, std::string_view key) {
    const json::Value* value = object.given(key);
    return value != nullptr ? std::optional(value->integer()) : std::nullopt;
}

bool flag(const json::Value& object, std::string_view key) {
    const json::Value* value = object.given(key);
    return value != nullptr && value->boolean();
}

template <op::Convolution::Direction Towards>
op::Any convolution(const Reader& read) {
    using enum op::Convolution::Direction;
    enum class Mode { Unset, CrossCorrelation, Flipped };
    static constexpr auto modes =
        spell<Mode>("convolution mode", "UNSET", "CROSS_CORRELATION", "CONVOLUTION");
    const json::Value& parameters = read.node["parameters"];
    return op::Convolution{.direction = Towards,
                           .x = Towards == Data ? read.out["dx"] : read.in["x"],
                           .w = Towards == Weights ? read.out["dw"] : read.in["w"],
                           .y = Towards == Forward ? read.out["y"] : read.in["dy"],
                           .pre_padding = parameters["pre_padding"].integers(),
                           .post_padding = parameters["post_padding"].integers(),
                           .stride = parameters["stride"].integers(),
                           .dilation = parameters["dilation"].integers(),
                           .flips_filter = parameters["conv_mode"].word(modes) == Mode::Flipped};
}

op::Any matmul(const Reader& read) {
    return op::Matmul{read.in["a"], read.in["b"], read.out["c"]};
}

op::Any pointwise(const Reader& read) {
    const json::Value& settings = read.in.object();
    return op::Pointwise{
        .mode = settings["operation"].word(pointwise_modes),
        .in_0 = read.in["in_0"],
        .in_1 = read.in.optional("in_1"),
        .in_2 = read.in.optional("in_2"),
        .out = read.out["out_0"],
        .relu_lower_clip = optional_float(settings, "relu_lower_clip"),
        .relu_upper_clip = optional_float(settings, "relu_upper_clip"),
        .relu_lower_clip_slope = optional_float(settings, "relu_lower_clip_slope"),
        .swish_beta = optional_float(settings, "swish_beta"),
        .elu_alpha = optional_float(settings, "elu_alpha"),
        .softplus_beta = optional_float(settings, "softplus_beta"),
        .axis = optional_integer(settings, "axis_tensor_uid")};  // An axis, despite its name.
}

template <bool WithVariance>
op::Any batchnorm_inference(const Reader& read) {
    return op::BatchnormInference{.x = read.in["x"],
                                  .mean = read.in["mean"],
                                  .variance = read.in[WithVariance ? "variance" : "inv_variance"],
                                  .scale = read.in["scale"],
                                  .bias = read.in["bias"],
                                  .epsilon = WithVariance ? op::Port(read.in["epsilon"]) : std::nullopt,
                                  .y = read.out["y"]};
}

op::Any batchnorm_training(const Reader& read) {
    return op::BatchnormTraining{.x = read.in["x"],
                                 .scale = read.in["scale"],
                                 .bias = read.in["bias"],
                                 .epsilon = read.in["epsilon"],
                                 .prev_running_mean = read.in.optional("prev_running_mean"),
                                 .prev_running_variance = read.in.optional("prev_running_variance"),
                                 .momentum = read.in.optional("momentum"),
                                 .peer_stats = read.in.list("peer_stats"),
                                 .y = read.out["y"],
                                 .mean = read.out.optional("mean"),
                                 .inv_variance = read.out.optional("inv_variance"),
                                 .next_running_mean = read.out.optional("next_running_mean"),
                                 .next_running_variance = read.out.optional("next_running_variance")};
}

op::Any batchnorm_backward(const Reader& read) {
    return op::BatchnormBackward{.dy = read.in["dy"],
                                 .x = read.in["x"],
                                 .scale = read.in["scale"],
                                 .mean = read.in.optional("mean"),
                                 .inv_variance = read.in.optional("inv_variance"),
                                 .peer_stats = read.in.list("peer_stats"),
                                 .dx = read.out["dx"],
                                 .dscale = read.out["dscale"],
                                 .dbias = read.out["dbias"]};
}

op::Any layernorm(const Reader& read) {
    return op::Layernorm{.x = read.in["x"],
                         .scale = read.in["scale"],
                         .bias = read.in["bias"],
                         .epsilon = read.in["epsilon"],
                         .y = read.out["y"],
                         .mean = read.out.optional("mean"),
                         .inv_variance = read.out.optional("inv_variance"),
                         .normalized_dim_count = read.node["normalized_dim_count"].integer()};
}

op::Any layernorm_backward(const Reader& read) {
    const json::Value* older_epsilon = read.in.object().given("epsilon_uid");
    return op::LayernormBackward{
        .dy = read.in["dy"],
        .x = read.in["x"],
        .scale = read.in["scale"],
        .mean = read.in.optional("mean"),
        .inv_variance = read.in.optional("inv_variance"),
        .epsilon = older_epsilon != nullptr ? read.in.add(*older_epsilon) : read.in.optional("epsilon"),
        .dx = read.out["dx"],
        .dscale = read.out["dscale"],
        .dbias = read.out["dbias"],
        .normalized_dim_count = read.node["normalized_dim_count"].integer()};
}

op::Any rms_norm(const Reader& read) {
    return op::RmsNorm{.x = read.in["x"],
                       .scale = read.in["scale"],
                       .epsilon = read.in["epsilon"],
                       .bias = read.in.optional("bias"),
                       .y = read.out["y"],
                       .inv_rms = read.out.optional("inv_rms")};
}

op::Any rms_norm_backward(const Reader& read) {
    return op::RmsNormBackward{.dy = read.in["dy"],
                               .x = read.in["x"],
                               .scale = read.in["scale"],
                               .inv_rms = read.in["inv_rms"],
                               .dx = read.out["dx"],
                               .dscale = read.out["dscale"],
                               .dbias = read.out.optional("dbias")};
}

op::Any reduction(const Reader& read) {
    return op::Reduction{read.node["mode"].word(op::reduction_modes), read.in["in"], read.out["out"]};
}

template <bool Backward>
op::Any resample(const Reader& read) {
    return op::Resample{.backward = Backward,
                        .x = Backward ? read.out["dx"] : read.in["x"],
                        .y = Backward ? read.in["dy"] : read.out["y"],
                        .index = read.side(!Backward).optional("index"),
                        .pre_padding = read.node["pre_padding"].integers(),
                        .post_padding = read.node["post_padding"].integers(),
                        .stride = read.node["stride"].integers(),
                        .window = read.node["window"].integers(),
                        .mode = read.node["resample_mode"].word(op::resample_modes),
                        .padding = read.node["padding_mode"].word(op::resample_paddings)};
}

void read_band(const json::Value& settings, op::Sdpa& sdpa) {
    enum class Alignment { TopLeft, BottomRight };
    static constexpr auto alignments = spell<Alignment>("diagonal alignment", "TOP_LEFT", "BOTTOM_RIGHT");
    const auto bound = [&](std::string_view key) {
        const auto value = optional_integer(settings, key);
        return value == -1 ? std::nullopt : value;
    };
    const bool causal = flag(settings, "causal_mask");
    const bool causal_bottom_right = flag(settings, "causal_mask_bottom_right");
    if (causal && causal_bottom_right) {
        settings["causal_mask"].fail("causal_mask and causal_mask_bottom_right exclude each other");
    }
    sdpa.left_bound = bound("left_bound");
    sdpa.right_bound = bound("right_bound");
    if (!sdpa.right_bound && (causal || causal_bottom_right)) {
        sdpa.right_bound = 0;
    }
    sdpa.bottom_right =
        settings["diagonal_alignment"].word(alignments) == Alignment::BottomRight || causal_bottom_right;
}

template <bool Backward>
op::Any sdpa(const Reader& read) {
    const json::Value& settings = read.node[Backward ? "parameters" : "attributes"];
    op::Sdpa sdpa{.q = read.in["q"],
                  .k = read.in["k"],
                  .v = read.in["v"],
                  .o = read.side(!Backward)["o"],
                  .stats = Backward ? read.in["stats"] : read.out.optional("stats"),
                  .attn_mask = read.in.optional("attn_mask"),
                  .scale = read.in.optional("scale"),
                  .seq_len_q = read.in.optional("seq_len_q"),
                  .seq_len_kv = read.in.optional("seq_len_kv"),
                  .scale_value = optional_float(settings, "attn_scale_value"),
                  .mma_core_type = parse_data_type(settings.given("mma_core_mode"))};
    if (Backward) {
        sdpa.backward = {read.in["do"], read.out["dq"], read.out["dk"], read.out["dv"],
                         read.out.optional("dbias")};
    }
    read_band(settings, sdpa);

    read.in.add_others({"q", "k", "v", "o", "do", "stats", "attn_mask", "scale", "seq_len_q", "seq_len_kv"},
                       sdpa.other_features);
    read.out.add_others({"o", "stats", "dq", "dk", "dv", "dbias"}, sdpa.other_features);
    if (flag(settings, "alibi_mask")) {
        sdpa.other_features.emplace_back("alibi_mask");
    }
    if (optional_float(settings, "dropout_probability").value_or(0) != 0) {
        sdpa.other_features.emplace_back("dropout_probability");
    }
    return sdpa;
}

op::Any block_scale_dequantize(const Reader& read) {
    const json::Value* block_size = read.node.given("block_size");
    return op::BlockScaleDequantize{.x = read.in["x"],
                                    .scale = read.in["scale"],
                                    .y = read.out["y"],
                                    .block_size = block_size != nullptr ? block_size->integers() : Dims{},
                                    .is_negative_scale = flag(read.node, "is_negative_scale")};
}

op::Any block_scale_quantize(const Reader& read) {
    return op::BlockScaleQuantize{.x = read.in["x"],
                                  .y = read.out["y"],
                                  .scale = read.out["scale"],
                                  .block_size = optional_integer(read.node, "block_size"),
                                  .axis = optional_integer(read.node, "axis"),
                                  .transpose = flag(read.node, "transpose")};
}

// With no schema to go by, a port is any key that says "tensor_uid" and holds the uid of a tensor.
void add_opaque_ports(const Reader& read, const Graph& graph, bool written) {
    constexpr std::array<std::string_view, 4> flat_outputs{"output_tensor_uids", "out_tensor_uid",
                                                           "y_tensor_uid", "dx_tensor_uid"};
    const Ports& ports = read.side(written);
    for (const auto& [key, value] : ports.object().members()) {
        const bool is_flat_output = std::ranges::find(flat_outputs, key) != flat_outputs.end();
        if (key.find(port_suffix) == std::string_view::npos ||
            (&ports.object() == &read.node && is_flat_output != written)) {
            continue;
        }
        for (const json::Value& uid : value.is_array() ? value.items() : std::span(&value, 1)) {
            if (uid.kind() == json::Kind::Integer && graph.find_tensor(uid.integer()) != nullptr) {
                ports.add(uid);
            }
        }
    }
}

struct NodeType {
    std::string_view name;
    op::Any (*parse)(const Reader&);
};

constexpr auto node_types = std::to_array<NodeType>({
    {"ConvolutionFwdAttributes", convolution<op::Convolution::Direction::Forward>},
    {"ConvolutionBwdAttributes", convolution<op::Convolution::Direction::Data>},
    {"ConvolutionWrwAttributes", convolution<op::Convolution::Direction::Weights>},
    {"MatmulAttributes", matmul},
    {"PointwiseAttributes", pointwise},
    {"BatchnormInferenceAttributes", batchnorm_inference<false>},
    {"BatchnormInferenceAttributesVarianceExt", batchnorm_inference<true>},
    {"BatchnormAttributes", batchnorm_training},
    {"BatchnormBackwardAttributes", batchnorm_backward},
    {"LayernormAttributes", layernorm},
    {"LayernormBackwardAttributes", layernorm_backward},
    {"RMSNormAttributes", rms_norm},
    {"RMSNormBackwardAttributes", rms_norm_backward},
    {"ReductionAttributes", reduction},
    {"ResampleFwdAttributes", resample<false>},
    {"ResampleBwdAttributes", resample<true>},
    {"SdpaAttributes", sdpa<false>},
    {"SdpaBackwardAttributes", sdpa<true>},
    {"BlockScaleDequantizeAttributes", block_scale_dequantize},
    {"BlockScaleQuantizeAttributes", block_scale_quantize},
});

}  // namespace

Node parse_node(const json::Value& source, const Graph& graph, DataType default_compute_type) {
    Node node{.type = std::string(source["type"].string()),
              .compute_type = parse_data_type(source.given("compute_data_type"), default_compute_type)};
    if (const json::Value* name = source.given("name")) {
        node.name = name->string();
    }
    const Reader read{source, {source, "inputs", graph, node.reads}, {source, "outputs", graph, node.writes}};
    if (const auto* known = std::ranges::find(node_types, node.type, &NodeType::name);
        known != node_types.end()) {
        node.op = known->parse(read);
    } else {
        add_opaque_ports(read, graph, false);
        add_opaque_ports(read, graph, true);
    }
    return node;
}

}  // namespace claimgate
