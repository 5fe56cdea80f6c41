#include "gate/probe_graphs.hpp"

#include "base/text.hpp"

namespace claimgate {
namespace {

// Tensors get the uids 1, 2 and so on.
std::string graph_of(std::string_view type, std::string_view ports, const std::vector<Dims>& shapes) {
    std::vector<std::string> tensors;
    tensors.reserve(shapes.size());
    for (const Dims& dims : shapes) {
        tensors.push_back(sformat(
            R"({{"uid":{0},"name":"t{0}","dims":[{1}],"strides":[{2}],"data_type":"float","virtual":false}})",
            tensors.size() + 1, join(dims, ","), join(packed_strides(dims), ",")));
    }
    return sformat(
        R"({{"name":"probe","compute_data_type":"float","io_data_type":"float",)"
        R"("intermediate_data_type":"float",)"
        R"("nodes":[{{"name":"","type":"{}Attributes","compute_data_type":"float",{}}}],"tensors":[{}]}})",
        type, ports, join(tensors, ","));
}

std::string pointwise(std::string_view mode, const std::vector<Dims>& shapes) {
    const std::string ports = sformat(
        R"("inputs":{{"operation":"{}","in_0_tensor_uid":1,"in_1_tensor_uid":{},"in_2_tensor_uid":null,)"
        R"("axis_tensor_uid":null,"relu_lower_clip":null,"relu_upper_clip":null,"relu_lower_clip_slope":null,)"
        R"("swish_beta":null,"elu_alpha":null,"softplus_beta":null}},"outputs":{{"out_0_tensor_uid":{}}})",
        mode, shapes.size() == 3 ? "2" : "null", shapes.size());
    return graph_of("Pointwise", ports, shapes);
}

std::string matmul(const std::vector<Dims>& shapes) {
    return graph_of("Matmul", R"("inputs":{"a_tensor_uid":1,"b_tensor_uid":2},"outputs":{"c_tensor_uid":3})",
                    shapes);
}

std::string convolution(const std::vector<Dims>& shapes) {
    return graph_of(
        "ConvolutionFwd",
        R"("inputs":{"x_tensor_uid":1,"w_tensor_uid":2},"outputs":{"y_tensor_uid":3},"parameters":)"
        R"({"pre_padding":[1,1],"post_padding":[1,1],"stride":[1,1],"dilation":[1,1],)"
        R"("conv_mode":"CROSS_CORRELATION"})",
        shapes);
}

}  // namespace

Probe::Probe(Kind probe_kind, const std::string& name, const std::string& graph_json)
    : kind(probe_kind),
      document(graph_json, name),
      subject{.key = name,
              .test_name = name,
              .golden = GoldenFiles({}, nullptr),
              .source = document.root(),
              .graph = parse_graph(document.root())} {}

std::vector<Probe> probe_graphs() {
    using enum Probe::Kind;
    const Dims small{2, 3, 5, 7};
    const Dims enormous{1 << 10, 1 << 10, 1 << 9, 1 << 9};
    std::vector<Probe> probes;
    probes.emplace_back(Ordinary, "add", pointwise("add", {small, small, small}));
    probes.emplace_back(Ordinary, "relu", pointwise("relu_fwd", {small, small}));
    probes.emplace_back(Ordinary, "matmul", matmul({{2, 16, 32}, {2, 32, 8}, {2, 16, 8}}));
    probes.emplace_back(Ordinary, "convolution", convolution({{2, 8, 9, 9}, {16, 8, 3, 3}, {2, 16, 9, 9}}));
    probes.emplace_back(Enormous, "an add of 1 TiB", pointwise("add", {enormous, enormous, enormous}));
    probes.emplace_back(Enormous, "a convolution of 1 TiB",
                        convolution({enormous, {1 << 10, 1 << 10, 3, 3}, enormous}));
    probes.emplace_back(Misshapen, "a matmul whose shapes disagree",
                        matmul({{2, 16, 32}, {3, 5, 8}, {2, 16, 8}}));
    probes.emplace_back(
        UnknownOp, "an op that does not exist",
        graph_of("NoSuchOp", R"("inputs":{"x_tensor_uid":1},"outputs":{"y_tensor_uid":2})", {small, small}));
    return probes;
}

}  // namespace claimgate
