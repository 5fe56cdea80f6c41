#include "hipdnn/plan.hpp"
#include "hipdnn/roster.hpp"
#include "hipdnn/support.hpp"

namespace claimgate::hipdnn {
namespace {

class Session final : public sdk::Session {
public:
    Session(const os::SharedLibrary& backend, const claimgate_open_options& options)
        : device_(find_runtime(backend), options.device_index),
          backend_(backend, options.foreign_plugin, device_.stream()),
          engines_(working_engines(backend_, options.foreign_plugin != nullptr)) {}

    void describe(const claimgate_host& host, const std::string& backend_file, int device_index) const {
        const std::string version = backend_.version();
        const claimgate_session_info session{.struct_size = sizeof session,
                                             .library_file = backend_file.c_str(),
                                             .library_version = version.c_str(),
                                             .rocm_version = device_.runtime_version().c_str()};
        host.describe_session(&host, &session);
        const std::string device = sdk::gpu_name(device_index);
        for (const ListedEngine& listed : engines_) {
            const claimgate_engine_info engine{.struct_size = sizeof engine,
                                               .name = listed.name.c_str(),
                                               .arch = device_.arch().c_str(),
                                               .device = device.c_str(),
                                               .memory_bytes = device_.memory_bytes(),
                                               .takes = CLAIMGATE_TAKES_VIEWS |
                                                        CLAIMGATE_TAKES_START_OFFSETS |
                                                        CLAIMGATE_TAKES_UNALIGNED_ELEMENTS};
            host.add_engine(&host, &engine);
        }
    }

    std::vector<sdk::Verdict> query(std::string_view graph_json) override {
        return ask_engines(backend_, engines_, graph_json);
    }

    std::unique_ptr<sdk::Plan> build(std::uint32_t engine, std::string_view graph_json) override {
        return std::make_unique<Plan>(backend_, device_, engines_.at(engine).id, graph_json);
    }

private:
    Device device_;
    Backend backend_;
    std::vector<ListedEngine> engines_;
};

// Without a backend, the user should also learn whether installing one would be enough.
os::SharedLibrary backend_or_all_that_is_missing(const claimgate_open_options& options) {
    try {
        return find_backend(options.library_path, options.foreign_plugin);
    } catch (const sdk::Refusal& no_backend) {
        try {
            const Device trial(find_runtime(std::nullopt), options.device_index);
        } catch (const std::runtime_error& no_device) {
            throw sdk::Refusal(no_backend.status(), sformat("{}\n{}", no_backend.what(), no_device.what()));
        }
        throw;
    }
}

std::unique_ptr<sdk::Session> open(const claimgate_host& host, const claimgate_open_options& options) {
    const os::SharedLibrary backend = backend_or_all_that_is_missing(options);
    auto session = std::make_unique<Session>(backend, options);
    session->describe(host, backend.file().string(), options.device_index);
    return session;
}

}  // namespace
}  // namespace claimgate::hipdnn

const claimgate_plugin* claimgate_get_plugin(uint32_t host_abi_version) {
    return claimgate::sdk::plugin_table(host_abi_version, "hipdnn", claimgate::hipdnn::open,
                                        "hipdnnEnginePluginCreate");
}
