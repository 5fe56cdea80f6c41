#include "evidence/machine.hpp"

#include <array>

#include "evidence/bounded_run.hpp"
#include "os/system.hpp"

namespace claimgate::evidence {
namespace {

constexpr std::size_t max_fact_length = 1000;

// Exact names only: a prefix would some day take in a token or a licence key.
constexpr std::array recorded_variables{
    "CUDA_DEVICE_ORDER",    "CUDA_VISIBLE_DEVICES",   "DNNL_DEFAULT_FPMATH_MODE",   "DNNL_MAX_CPU_ISA",
    "GPU_DEVICE_ORDINAL",   "HIP_VISIBLE_DEVICES",    "HSA_OVERRIDE_GFX_VERSION",   "NVIDIA_TF32_OVERRIDE",
    "OMP_NUM_THREADS",      "ONEAPI_DEVICE_SELECTOR", "ONEDNN_DEFAULT_FPMATH_MODE", "ONEDNN_MAX_CPU_ISA",
    "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"};

std::optional<std::string> version_of(const char* program, const char* fallback = nullptr) {
    auto version = first_line_of({program, "--version"});
    return version || fallback == nullptr ? version : version_of(fallback);
}

// nvcc gives its release on a later line.
std::optional<std::string> nvcc_version() {
    const Finished run = run_bounded({{"nvcc", "--version"}});
    const std::size_t start = run.output.find("release ");
    if (run.status != 0 || start == std::string::npos) {
        return version_of("nvcc");
    }
    return run.output.substr(start, run.output.find_first_of("\r\n", start) - start);
}

std::vector<Setting> probe_toolchain() {
    return {{"c_compiler", version_of("clang", "gcc")},
            {"cxx_compiler", version_of("clang++", "g++")},
            {"meson", version_of("meson")},
            {"ninja", version_of("ninja")},
            {"nvcc", nvcc_version()},
            {"icpx", version_of("icpx")},
            {"hipcc", version_of("hipcc")},
            {"metal_compiler", first_line_of({"xcrun", "metal", "--version"})}};
}

}  // namespace

Machine probe_machine(const Redactor& redact) {
    Machine machine{.host = os::describe_host(),
                    .cores = os::usable_cores(),
                    .toolchain = probe_toolchain(),
                    .accelerators = probe_accelerators()};
    for (const char* name : recorded_variables) {
        if (auto value = os::environment_variable(name)) {
            machine.environment.push_back({name, std::move(value)});
        }
    }

    const auto clean = [&](std::string& text) { text = redact(text).substr(0, max_fact_length); };
    clean(machine.host.release);
    clean(machine.host.distribution);
    clean(machine.host.cpu_model);
    for (auto* settings : {&machine.toolchain, &machine.environment}) {
        for (Setting& setting : *settings) {
            if (setting.value) {
                clean(*setting.value);
            }
        }
    }
    for (Accelerator& accelerator : machine.accelerators) {
        clean(accelerator.name);
        if (accelerator.driver) {
            clean(*accelerator.driver);
        }
    }
    return machine;
}

}  // namespace claimgate::evidence
