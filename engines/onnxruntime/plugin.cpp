#include "onnxruntime/executable.hpp"
#include "onnxruntime/native_plan.hpp"
#include "onnxruntime/providers.hpp"
#include "os/environment.hpp"

namespace claimgate::ort {
namespace {

class Plan final : public sdk::Plan {
public:
    Plan(const Runtime& runtime, const OrtSessionOptions& options, Program program)
        : program_(std::move(program)), executable_(runtime, options, program_) {}

    const std::vector<Uid>& late_scalars() const { return program_.late_scalars; }
    void execute(const sdk::Buffers& buffers) override { executable_.run(buffers); }

private:
    Program program_;
    Executable executable_;
};

bool has_onnx_form(const Graph& graph) {
    return graph.native != nullptr && graph.native->onnx;
}

class Session final : public sdk::Session {
public:
    explicit Session(const claimgate_open_options& options)
        : settings_(options),
          runtime_(options.library_path),
          providers_(options.foreign_plugin != nullptr
                         ? std::vector{provider_in(runtime_, options.foreign_plugin, options.device_index)}
                         : usable_providers(runtime_, options)),
          threads_(options.threads) {
        for (std::uint32_t engine = 0; engine < providers_.size(); ++engine) {
            if (sdk::is_wanted(providers_[engine].engine, options)) {
                wanted_.push_back(engine);
                // A setting that is refused must stop the run, and not fail each case.
                options_for(engine);
            }
        }
        if (!settings_.of_provider.empty() && std::ranges::all_of(providers_, &Provider::is_cpu_provider)) {
            throw Error("there are options for a provider, but only the CPU's is here, which takes none");
        }
    }

    void describe(const claimgate_host& host) const {
        const std::string file = runtime_.library().file().string();
        const claimgate_session_info session{.struct_size = sizeof session,
                                             .library_file = file.c_str(),
                                             .library_version = runtime_.version().c_str(),
                                             .settings = settings_.description.c_str()};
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
        const Graph graph = sdk::parse(graph_json);
        const Program program = has_onnx_form(graph) ? Program() : to_onnx::lower(graph);
        std::vector<sdk::Verdict> verdicts;
        verdicts.reserve(providers_.size());
        for (const std::uint32_t engine : wanted_) {
            verdicts.push_back(sdk::verdict_of(engine, [&] {
                if (has_onnx_form(graph)) {
                    return NativePlan(runtime_, options_for(engine), graph).summary();
                }
                const Executable accepted(runtime_, *options_for(engine), program);
                return program.summary;
            }));
        }
        return verdicts;
    }

    std::unique_ptr<sdk::Plan> build(std::uint32_t engine, std::string_view graph_json) override {
        Graph parsed = sdk::parse(graph_json);
        if (has_onnx_form(parsed)) {
            return std::make_unique<NativePlan>(runtime_, options_for(engine), std::move(parsed));
        }
        auto plan = std::make_unique<Plan>(runtime_, *options_for(engine), to_onnx::lower(parsed));
        if (plan->late_scalars().empty()) {
            return plan;
        }
        return sdk::late_plan(
            std::move(parsed), plan->late_scalars(), [this, engine](auto& graph, auto& known, auto& buffers) {
                Plan(runtime_, *options_for(engine), to_onnx::lower(graph, known)).execute(buffers);
            });
    }

private:
    Owned<OrtSessionOptions> options_for(std::uint32_t engine) const {
        return session_options(runtime_, providers_.at(engine), threads_, settings_);
    }

    Settings settings_;
    Runtime runtime_;
    std::vector<Provider> providers_;
    int threads_;
    std::vector<std::uint32_t> wanted_;
};

std::unique_ptr<sdk::Session> open(const claimgate_host& host, const claimgate_open_options& options) {
    // TensorRT multiplies floats with 10-bit mantissas, and its provider has no option against that.
    if (!Settings(options).of_provider.contains("use_tf32")) {
        os::set_environment_variable("NVIDIA_TF32_OVERRIDE", "0");
    }
    auto session = std::make_unique<Session>(options);
    session->describe(host);
    return session;
}

}  // namespace
}  // namespace claimgate::ort

const claimgate_plugin* claimgate_get_plugin(uint32_t host_abi_version) {
    return claimgate::sdk::plugin_table(host_abi_version, "onnxruntime", claimgate::ort::open,
                                        "CreateEpFactories");
}
