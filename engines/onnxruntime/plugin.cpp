#include "onnxruntime/executable.hpp"
#include "onnxruntime/providers.hpp"

namespace claimgate::ort {
namespace {

class Plan final : public sdk::Plan {
public:
    Plan(const Runtime& runtime, Owned<OrtSessionOptions> options, Graph graph)
        : runtime_(runtime),
          options_(std::move(options)),
          graph_(std::move(graph)),
          program_(lower(graph_)),
          executable_(runtime, *options_, program_) {}

    void execute(const sdk::Buffers& buffers) override {
        if (program_.late_scalars.empty()) {
            return executable_.run(buffers);
        }
        // An epsilon is part of an ONNX model, so a graph that passes one at run time is compiled again.
        Scalars known;
        for (const Uid uid : program_.late_scalars) {
            const void* data = buffers[uid].data;
            known[uid] = graph_.tensor(uid).type == DataType::Float
                             ? *static_cast<const float*>(data)
                             : static_cast<float>(*static_cast<const double*>(data));
        }
        const Program completed = lower(graph_, known);
        Executable(runtime_, *options_, completed).run(buffers);
    }

private:
    const Runtime& runtime_;
    Owned<OrtSessionOptions> options_;
    Graph graph_;
    Program program_;
    Executable executable_;
};

class Session final : public sdk::Session {
public:
    explicit Session(const claimgate_open_options& options)
        : runtime_(options.library_path),
          providers_(usable_providers(runtime_, options.device_index)),
          threads_(options.threads) {}

    void describe(const claimgate_host& host) const {
        const std::string file = runtime_.library().file().string();
        const claimgate_session_info session{.struct_size = sizeof session,
                                             .library_file = file.c_str(),
                                             .library_version = runtime_.version().c_str()};
        host.describe_session(&host, &session);
        for (const Provider& provider : providers_) {
            const Device& device = provider.device;
            // The others may choose Winograd or FFT convolution, and do not say when.
            const claimgate_arithmetic liberties =
                provider.is_cpu_provider() ? 0 : CLAIMGATE_INEXACT_ON_INTEGERS;
            const claimgate_engine_info engine{.struct_size = sizeof engine,
                                               .name = provider.engine.c_str(),
                                               .arch = device.arch.c_str(),
                                               .device = device.name.empty() ? nullptr : device.name.c_str(),
                                               .memory_bytes = device.memory_bytes,
                                               .arithmetic = liberties};
            host.add_engine(&host, &engine);
        }
    }

    // The one way to ask a provider is to make a session with it.
    std::vector<sdk::Verdict> query(std::string_view graph_json) override {
        const Program program = lower(sdk::parse(graph_json));
        std::vector<sdk::Verdict> verdicts;
        verdicts.reserve(providers_.size());
        for (std::uint32_t engine = 0; engine < providers_.size(); ++engine) {
            verdicts.push_back(sdk::verdict_of(engine, [&] {
                const Executable accepted(runtime_, *options_for(engine), program);
                return program.summary;
            }));
        }
        return verdicts;
    }

    std::unique_ptr<sdk::Plan> build(std::uint32_t engine, std::string_view graph_json) override {
        return std::make_unique<Plan>(runtime_, options_for(engine), sdk::parse(graph_json));
    }

private:
    Owned<OrtSessionOptions> options_for(std::uint32_t engine) const {
        if (engine >= providers_.size()) {
            throw Error(sformat("there is no engine number {}", engine));
        }
        return session_options(runtime_, providers_[engine], threads_);
    }

    Runtime runtime_;
    std::vector<Provider> providers_;
    int threads_;
};

std::unique_ptr<sdk::Session> open(const claimgate_host& host, const claimgate_open_options& options) {
    auto session = std::make_unique<Session>(options);
    session->describe(host);
    return session;
}

}  // namespace
}  // namespace claimgate::ort

const claimgate_plugin* claimgate_get_plugin(uint32_t host_abi_version) {
    return host_abi_version >= CLAIMGATE_ABI_VERSION
               ? claimgate::sdk::plugin_table("onnxruntime", claimgate::ort::open)
               : nullptr;
}
