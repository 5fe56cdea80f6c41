// The GPU reference as a worker sees it. src/verify/gpu_reference.cpp is its only caller, and describes what
// they exchange.
#include "sdk/plugin.hpp"

#include "opencl/reference.hpp"
#include "os/system.hpp"

namespace claimgate::opencl {
namespace {

class Plan final : public sdk::Plan {
public:
    Plan(Device& device, const json::Value& request)
        : device_(device),
          graph_(parse_graph(request["graph"])),
          settings_{request["sdpa"].word(numerics::sdpa_meanings), request["exact_sums"].boolean()} {}

    void execute(const sdk::Buffers& buffers) override {
        TensorViews inputs;
        for (const Tensor* input : graph_.inputs()) {
            const claimgate_buffer& buffer = buffers[input->uid];
            inputs[input->uid] = {static_cast<const std::byte*>(buffer.data), buffer.size};
        }
        for (const auto& [uid, array] : compute_reference(graph_, inputs, settings_, device_)) {
            double* errors = std::ranges::copy(array.values, static_cast<double*>(buffers[uid].data)).out;
            std::ranges::copy(array.errors, errors);
        }
    }

private:
    Device& device_;
    Graph graph_;
    numerics::Settings settings_;
};

class Session final : public sdk::Session {
public:
    Session(const DeviceInfo& info, Precision precision) : device_(info, precision) {}

    std::vector<sdk::Verdict> query(std::string_view graph_json) override {
        const auto feature = missing_feature(sdk::parse(graph_json), device_);
        return {{.status = feature ? CLAIMGATE_DECLINED : CLAIMGATE_OK, .reason = feature.value_or("")}};
    }

    std::unique_ptr<sdk::Plan> build(std::uint32_t /*engine*/, std::string_view request) override {
        return std::make_unique<Plan>(device_, json::Document(std::string(request), "request").root());
    }

private:
    Device device_;
};

Precision precision_for(const DeviceInfo& device) {
    const auto wish = os::environment_variable("CLAIMGATE_OPENCL_PRECISION");
    if (wish && *wish != "float") {
        throw Error(sformat("CLAIMGATE_OPENCL_PRECISION is \"{}\", but can only be float, or unset", *wish));
    }
    return device.has_double && !wish ? Precision::Double : Precision::CompensatedFloat;
}

std::unique_ptr<sdk::Session> open(const claimgate_host& host, const claimgate_open_options& options) {
    const DeviceInfo device = choose_device(
        options.device_index, os::environment_variable("CLAIMGATE_OPENCL_PLATFORM").value_or(""));
    const Precision precision = precision_for(device);
    const std::string description = sformat("{} ({}), in {}", device.name, device.platform,
                                            precision == Precision::Double ? "float64" : "compensated float");
    const claimgate_session_info session{.struct_size = sizeof session, .max_workers = 1};
    host.describe_session(&host, &session);
    const claimgate_engine_info engine{.struct_size = sizeof engine,
                                       .name = "OPENCL_REFERENCE",
                                       .arch = device.is_gpu ? "gpu" : "other",
                                       .device = description.c_str()};
    host.add_engine(&host, &engine);
    return std::make_unique<Session>(device, precision);
}

}  // namespace
}  // namespace claimgate::opencl

const claimgate_plugin* claimgate_get_plugin(uint32_t host_abi_version) {
    return claimgate::sdk::plugin_table(host_abi_version, "opencl", claimgate::opencl::open);
}
