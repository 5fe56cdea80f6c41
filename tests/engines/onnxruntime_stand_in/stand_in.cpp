// The real ONNX Runtime, posing as a build with more providers. Adding one to a session adds nothing, so
// every node goes to the CPU provider, and it is the real library that objects. Calls are told on stderr.
//
//   STAND_IN_LIBRARY    the real library
//   STAND_IN_PROVIDERS  the names to list, with spaces between
//   STAND_IN_TAKES      an operator: a model that has it is played as taken whole by the added provider
//   STAND_IN_ABSENT     why a provider cannot be added
//   STAND_IN_FAILS      why no session can be made
//   STAND_IN_VERSION    the version to report
//
// Under the name of NVIDIA's driver or of the HIP runtime, it also plays a machine with two GPUs.
#include <cstdio>
#include <cstring>
#include <new>
#include <sstream>
#include <string>
#include <vector>

#include <onnxruntime_c_api.h>

#include "claimgate/engine.h"
#include "os/shared_library.hpp"
#include "os/system.hpp"

namespace {

using claimgate::os::environment_variable;

const OrtApiBase* real_base;
const OrtApi* real;

void tell(const std::string& event) {
    std::fprintf(stderr, "stand-in: %s\n", event.c_str());
}

OrtStatus* add_provider(const std::string& name) {
    tell("add " + name);
    const auto reason = environment_variable("STAND_IN_ABSENT");
    return reason ? real->CreateStatus(ORT_FAIL, reason->c_str()) : nullptr;
}

OrtStatus* list_providers(char*** names, int* count) noexcept {
    static std::vector<std::string> words;
    static std::vector<char*> pointers;
    std::istringstream list(environment_variable("STAND_IN_PROVIDERS").value_or("") + " CPU");
    for (std::string word; list >> word;) {
        words.push_back(word + "ExecutionProvider");
    }
    pointers.reserve(words.size());
    for (std::string& word : words) {
        pointers.push_back(word.data());
    }
    *names = pointers.data();
    *count = static_cast<int>(pointers.size());
    return nullptr;
}

OrtStatus* create_session(const OrtEnv* env, const void* model, size_t size, const OrtSessionOptions* options,
                          OrtSession** session) noexcept {
    if (const auto reason = environment_variable("STAND_IN_FAILS")) {
        return real->CreateStatus(ORT_FAIL, reason->c_str());
    }
    const auto taken = environment_variable("STAND_IN_TAKES");
    if (taken && std::string_view(static_cast<const char*>(model), size).find(*taken) != std::string::npos) {
        real->ReleaseStatus(real->AddSessionConfigEntry(const_cast<OrtSessionOptions*>(options),
                                                        "session.disable_cpu_ep_fallback", "0"));
    }
    return real->CreateSessionFromArray(env, model, size, options, session);
}

void play_cuda(OrtApi& api) {
    api.CreateCUDAProviderOptions = [](OrtCUDAProviderOptionsV2** options) noexcept -> OrtStatus* {
        *options = reinterpret_cast<OrtCUDAProviderOptionsV2*>(new (std::nothrow) std::string("CUDA"));
        return nullptr;
    };
    api.UpdateCUDAProviderOptions = [](OrtCUDAProviderOptionsV2* options, const char* const* keys,
                                       const char* const* values, size_t count) noexcept -> OrtStatus* {
        for (size_t i = 0; i < count; ++i) {
            *reinterpret_cast<std::string*>(options) += std::string(" ") + keys[i] + "=" + values[i];
        }
        return nullptr;
    };
    api.SessionOptionsAppendExecutionProvider_CUDA_V2 = [](OrtSessionOptions*,
                                                           const OrtCUDAProviderOptionsV2* options) noexcept {
        return add_provider(*reinterpret_cast<const std::string*>(options));
    };
    api.ReleaseCUDAProviderOptions = [](OrtCUDAProviderOptionsV2* options) {
        delete reinterpret_cast<std::string*>(options);
    };
}

bool has_plugin = false;

// The real library lists the CPU as its provider's device. Here that entry is a GPU of WebGpu's; and once a
// plugin is registered, it is listed a second time as CUDA's.
void play_listed_devices(OrtApi& api) {
    static std::vector<const OrtEpDevice*> listed;
    api.RegisterExecutionProviderLibrary = [](OrtEnv*, const char*, const ORTCHAR_T*) noexcept -> OrtStatus* {
        has_plugin = true;
        return nullptr;
    };
    api.GetEpDevices = [](const OrtEnv* env, const OrtEpDevice* const** all, size_t* count) noexcept {
        OrtStatus* status = real->GetEpDevices(env, all, count);
        listed.assign(*all, *all + 1);
        listed.resize(has_plugin ? 2 : 1);
        *all = listed.data();
        *count = listed.size();
        return status;
    };
    api.EpDevice_EpName = [](const OrtEpDevice* device) {
        return device == nullptr ? "CudaPluginExecutionProvider" : "WebGpuExecutionProvider";
    };
    api.EpDevice_Device = [](const OrtEpDevice*) { return real->EpDevice_Device(listed.front()); };
    api.HardwareDevice_Type = [](const OrtHardwareDevice*) { return OrtHardwareDeviceType_GPU; };
    api.HardwareDevice_VendorId = [](const OrtHardwareDevice*) { return 0x1002U; };
    api.HardwareDevice_DeviceId = [](const OrtHardwareDevice*) { return 0x744cU; };
    api.SessionOptionsAppendExecutionProvider_V2 = [](OrtSessionOptions*, OrtEnv*, const OrtEpDevice* const*,
                                                      size_t, const char* const* keys,
                                                      const char* const* values, size_t count) noexcept {
        return add_provider("a listed device" + (count > 0 ? std::string(" ") + *keys + "=" + *values : ""));
    };
}

const OrtApi* get_api(uint32_t version) noexcept {
    real = real_base->GetApi(version);
    static OrtApi api = *real;
    api.GetAvailableProviders = list_providers;
    api.ReleaseAvailableProviders = [](char**, int) noexcept -> OrtStatus* { return nullptr; };
    api.CreateSessionFromArray = create_session;
    api.SessionOptionsAppendExecutionProvider = [](OrtSessionOptions*, const char* name, const char* const*,
                                                   const char* const*,
                                                   size_t) noexcept { return add_provider(name); };
    api.DisableTelemetryEvents = [](const OrtEnv* env) noexcept {
        tell("telemetry events disabled");
        return real->DisableTelemetryEvents(env);
    };
    play_cuda(api);
    play_listed_devices(api);
    return &api;
}

const char* get_version() noexcept {
    static const std::string version =
        environment_variable("STAND_IN_VERSION").value_or(real_base->GetVersionString());
    return version.c_str();
}

constexpr int gpus = 2;
constexpr int invalid_device = 101;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

CLAIMGATE_EXPORT const OrtApiBase* OrtGetApiBase() noexcept {
    static const OrtApiBase base = [] {
        tell("ORT_DISABLE_TELEMETRY=" + environment_variable("ORT_DISABLE_TELEMETRY").value_or(""));
        tell("ORT_CUDA_GEMM_OPTIONS=" + environment_variable("ORT_CUDA_GEMM_OPTIONS").value_or(""));
        const claimgate::os::SharedLibrary library(environment_variable("STAND_IN_LIBRARY").value_or(""));
        real_base = library.find<const OrtApiBase*()>("OrtGetApiBase")();
        return OrtApiBase{get_api, get_version};
    }();
    return &base;
}

CLAIMGATE_EXPORT OrtStatus* OrtSessionOptionsAppendExecutionProvider_MIGraphX(OrtSessionOptions*,
                                                                              int device) noexcept {
    return add_provider("MIGraphX " + std::to_string(device));
}

// It marks a provider that ships as a plugin.
CLAIMGATE_EXPORT void CreateEpFactories() {}

CLAIMGATE_EXPORT int cuInit(unsigned) {
    return 0;
}

CLAIMGATE_EXPORT int cuDeviceGet(int* device, int index) {
    *device = index;
    return index < gpus ? 0 : invalid_device;
}

// The first is an sm_80, and the second an sm_90.
CLAIMGATE_EXPORT int cuDeviceGetAttribute(int* value, int attribute, int device) {
    *value = attribute == 75 ? 8 + device : 0;
    return 0;
}

CLAIMGATE_EXPORT int cuDeviceTotalMem_v2(size_t* bytes, int) {
    *bytes = size_t{80} << 30;
    return 0;
}

CLAIMGATE_EXPORT int hipGetDevicePropertiesR0600(char* properties, int index) {
    constexpr char arch[] = "gfx942:sramecc+:xnack-";
    std::memcpy(properties + 1160, arch, sizeof arch);
    return index < gpus ? 0 : invalid_device;
}
}
// NOLINTEND(readability-identifier-naming)
