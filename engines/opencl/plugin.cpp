// The GPU reference as a worker sees it. src/verify/gpu_reference.cpp is its only caller, and describes what
// they exchange.
#include "sdk/plugin.hpp"

#include "graph/batches.hpp"
#include "numerics/reference.hpp"
#include "opencl/device.hpp"
#include "os/system.hpp"

namespace claimgate::opencl {
namespace {

numerics::Settings settings_in(const json::Value& request) {
    numerics::Settings settings{.sdpa = request["sdpa"].word(numerics::sdpa_meanings),
                                .pass = request["pass"].word(pass_names)};
    const std::string_view archs = request["archs"].string();
    settings.engine.units = numerics::matrix_units_of(archs.substr(0, archs.find(' ')));
    for (const json::Value& name : request["allowances"].items()) {
        settings.engine.allowances.insert(name.word(allowance_names));
    }
    if (const DataType type = request["sums_kept_in"].word(data_types); type != DataType::Unset) {
        settings.engine.sums_kept_in = type;
    }
    return settings;
}

class Plan final : public sdk::Plan {
public:
    Plan(Device& device, const json::Value& request)
        : graph_(sdk::parse(request["graph"].string())), settings_(settings_in(request)) {
        settings_.multiplier = &device;
    }

    void execute(const sdk::Buffers& buffers) override {
        TensorViews inputs;
        for (const Tensor* input : graph_.inputs()) {
            const claimgate_buffer& buffer = buffers[input->uid];
            inputs[input->uid] = {static_cast<const std::byte*>(buffer.data), buffer.size};
        }
        const auto stream = [&](const numerics::TileReader& sink) {
            numerics::stream_reference(graph_, inputs, settings_, sink);
        };
        for (const auto& [uid, array] : numerics::collect(graph_, stream)) {
            double* errors = std::ranges::copy(array.values, static_cast<double*>(buffers[uid].data)).out;
            std::ranges::copy(array.errors, errors);
        }
    }

private:
    Graph graph_;
    numerics::Settings settings_;
};

class Session final : public sdk::Session {
public:
    explicit Session(DeviceInfo info) : info_(std::move(info)) {}

    std::vector<sdk::Verdict> query(std::string_view graph_json) override {
        const Graph graph = sdk::parse(graph_json);
        const auto feature = has_batches(graph) ? "ragged tensors" : numerics::missing_feature(graph);
        return {{.status = feature ? CLAIMGATE_DECLINED : CLAIMGATE_OK, .reason = feature.value_or("")}};
    }

    std::unique_ptr<sdk::Plan> build(std::uint32_t /*engine*/, std::string_view request) override {
        return std::make_unique<Plan>(device_ ? *device_ : device_.emplace(info_),
                                      json::Document(std::string(request), "request").root());
    }

private:
    DeviceInfo info_;
    std::optional<Device> device_;  // A context takes the GPU's memory, so it waits until it is needed.
};

std::unique_ptr<sdk::Session> open(const claimgate_host& host, const claimgate_open_options& options) {
    const DeviceInfo device = choose_device(
        options.device_index, os::environment_variable("CLAIMGATE_OPENCL_PLATFORM").value_or(""));
    const std::string description = sformat("{} ({})", device.name, device.platform);
    if (!device.has_double) {
        throw sdk::Refusal(CLAIMGATE_UNAVAILABLE, description + " has no float64");
    }
    const claimgate_session_info session{.struct_size = sizeof session, .max_workers = 1};
    host.describe_session(&host, &session);
    const claimgate_engine_info engine{.struct_size = sizeof engine,
                                       .name = "OPENCL_REFERENCE",
                                       .arch = device.is_gpu ? "gpu" : "other",
                                       .device = description.c_str()};
    host.add_engine(&host, &engine);
    return std::make_unique<Session>(device);
}

}  // namespace
}  // namespace claimgate::opencl

const claimgate_plugin* claimgate_get_plugin(uint32_t host_abi_version) {
    return claimgate::sdk::plugin_table(host_abi_version, "opencl", claimgate::opencl::open);
}
