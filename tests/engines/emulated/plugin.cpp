// The engine EMULATED computes as a GPU does, in the Style of gpu.hpp. Matmuls, convolutions and attention
// are its own. The nodes around them are the reference's, rounded.
#include "sdk/plugin.hpp"

#include "emulated/gpu.hpp"
#include "graph/batches.hpp"
#include "numerics/reference.hpp"
#include "numerics/reference/stages.hpp"
#include "tensor/layout.hpp"

namespace claimgate::emulated {
namespace {

Array array_of(const Numbers& numbers, const Dims& dims) {
    Array array = Array::allocate(dims, packed_strides(dims));
    std::ranges::copy(numbers, array.values.begin());
    std::ranges::fill(array.errors, 0);
    return array;
}

void compute_by_reference(const Node& node, Gpu& gpu) {
    const TensorViews no_inputs;
    numerics::Operands operands(gpu.graph, no_inputs);
    for (const Uid uid : node.reads) {
        operands.hold(uid, Box::whole(gpu.dims(uid)), array_of(gpu.tensors.at(uid), gpu.dims(uid)));
    }
    Arrays results;
    for (const Uid uid : node.writes) {
        results[uid] = array_of({}, gpu.dims(uid));
    }
    numerics::run_nodes({&node, 1}, operands, {}, [&](Uid uid, const Box& box, const Array& tile) {
        place(tile, box.first, results.at(uid));
    });
    for (const auto& [uid, array] : results) {
        gpu.write(uid, {array.values.begin(), array.values.end()});
    }
}

void compute(const Node& node, Gpu& gpu) {
    if (const auto* matmul = std::get_if<op::Matmul>(&node.op)) {
        multiply(*matmul, gpu);
    } else if (const auto* conv = std::get_if<op::Convolution>(&node.op)) {
        suits_winograd(*conv, gpu) ? convolve_by_winograd(*conv, gpu) : convolve(*conv, gpu);
    } else if (const auto* sdpa = std::get_if<op::Sdpa>(&node.op)) {
        attend(*sdpa, gpu);
    } else {
        compute_by_reference(node, gpu);
    }
}

void require_support(const Graph& graph) {
    const auto is_unusual = [&](const Node& node) {
        const auto* sdpa = std::get_if<op::Sdpa>(&node.op);
        return sdpa != nullptr && (!sdpa->other_features().empty() || sdpa->seq_len_q || sdpa->scale ||
                                   (sdpa->backward && sdpa->backward->dbias) ||
                                   graph.tensor(sdpa->k).dims[1] != graph.tensor(sdpa->v).dims[1]);
    };
    const auto has_no_unit = [](const Tensor& tensor) {
        return !is_floating(tensor.type) || tensor.type == DataType::Double;
    };
    if (numerics::missing_feature(graph) || has_batches(graph) ||
        std::ranges::any_of(graph.nodes, is_unusual) || std::ranges::any_of(graph.tensors, has_no_unit)) {
        sdk::decline("that is not emulated");
    }
}

class Plan final : public sdk::Plan {
public:
    Plan(const Style& style, Graph graph) : style_(style), graph_(std::move(graph)) {}

    void execute(const sdk::Buffers& buffers) override {
        const auto bytes_of = [&](const Tensor& tensor) {
            return std::span(static_cast<std::byte*>(buffers[tensor.uid].data), buffers[tensor.uid].size);
        };
        Gpu gpu{graph_, style_};
        for (const Tensor* input : graph_.inputs()) {
            const Array array =
                to_array(*input, bytes_of(*input), Box::whole(input->dims), packed_strides(input->dims));
            gpu.tensors[input->uid].assign(array.values.begin(), array.values.end());
        }
        for (const Node& node : graph_.nodes) {
            compute(node, gpu);
        }
        for (const Tensor* output : graph_.outputs()) {
            store(array_of(gpu.tensors.at(output->uid), output->dims), Dims(output->rank(), 0), *output,
                  bytes_of(*output));
        }
    }

private:
    const Style& style_;
    Graph graph_;
};

class Session final : public sdk::Session {
public:
    const Style style = Style::from_environment();

    std::vector<sdk::Verdict> query(std::string_view graph_json) override {
        require_support(sdk::parse(graph_json));
        return {
            {.implementation = "emulated",
             .arithmetic = style.reports_winograd ? claimgate_arithmetic{CLAIMGATE_INEXACT_ON_INTEGERS} : 0}};
    }

    std::unique_ptr<sdk::Plan> build(std::uint32_t /*engine*/, std::string_view graph_json) override {
        return std::make_unique<Plan>(style, sdk::parse(graph_json));
    }
};

std::unique_ptr<sdk::Session> open(const claimgate_host& host, const claimgate_open_options& /*options*/) {
    auto session = std::make_unique<Session>();
    const claimgate_engine_info engine{
        .struct_size = sizeof engine, .name = "EMULATED", .arch = session->style.arch.c_str()};
    host.add_engine(&host, &engine);
    return session;
}

}  // namespace
}  // namespace claimgate::emulated

const claimgate_plugin* claimgate_get_plugin(uint32_t host_abi_version) {
    return claimgate::sdk::plugin_table(host_abi_version, "emulated", claimgate::emulated::open);
}
