#include "onnxruntime/providers.hpp"

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/cpu.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::ort {
namespace {

constexpr std::string_view suffix = "ExecutionProvider";
constexpr int api_with_devices = 22;

using Attach = decltype(Provider::attach);

// A provider's options as the C API takes them. The user's win over ours.
struct OptionLists {
    OptionLists(KeyValues given, const KeyValues& ours) : all(std::move(given)) {
        all.insert(ours.begin(), ours.end());
        for (const auto& [key, value] : all) {
            keys.push_back(key.c_str());
            values.push_back(value.c_str());
        }
    }

    KeyValues all;
    std::vector<const char*> keys, values;
};

Device this_cpu() {
    return {os::instruction_set()};
}

std::string engine_name(std::string name) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
    return "ORT_" + name;
}

// Through the function that a build with this provider exports, which takes one number.
Attach by_export(const Runtime& runtime, const std::string& name, int argument) {
    const std::string symbol = "OrtSessionOptionsAppendExecutionProvider_" + name;
    auto* const append = runtime.library().find<OrtStatus*(OrtSessionOptions*, int)>(symbol.c_str());
    if (append == nullptr) {
        throw Error("the library does not export " + symbol);
    }
    return [&runtime, append, argument, name](OrtSessionOptions* options, const KeyValues& given) {
        if (!given.empty()) {
            throw Error(sformat("this plugin cannot give options to the {} provider", name));
        }
        runtime.check(append(options, argument));
    };
}

Attach by_name(const Runtime& runtime, const std::string& name, const KeyValues& ours = {}) {
    return [&runtime, name, ours](OrtSessionOptions* options, const KeyValues& given) {
        const OptionLists lists(given, ours);
        runtime.check(runtime->SessionOptionsAppendExecutionProvider(options, name.c_str(), lists.keys.data(),
                                                                     lists.values.data(), lists.keys.size()));
    };
}

// Left to itself, this provider multiplies floats with 10-bit mantissas.
Attach cuda_without_tf32(const Runtime& runtime, int index) {
    return [&runtime, index](OrtSessionOptions* options, const KeyValues& given) {
        const OptionLists lists(given, {{"device_id", std::to_string(index)}, {"use_tf32", "0"}});
        const auto cuda =
            runtime.make(runtime->ReleaseCUDAProviderOptions, runtime->CreateCUDAProviderOptions);
        runtime.check(runtime->UpdateCUDAProviderOptions(cuda.get(), lists.keys.data(), lists.values.data(),
                                                         lists.keys.size()));
        runtime.check(runtime->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda.get()));
    };
}

Attach tensorrt(const Runtime& runtime, int index) {
    return [&runtime, index](OrtSessionOptions* options, const KeyValues& given) {
        const OptionLists lists(given, {{"device_id", std::to_string(index)}});
        const auto own =
            runtime.make(runtime->ReleaseTensorRTProviderOptions, runtime->CreateTensorRTProviderOptions);
        runtime.check(runtime->UpdateTensorRTProviderOptions(own.get(), lists.keys.data(),
                                                             lists.values.data(), lists.keys.size()));
        runtime.check(runtime->SessionOptionsAppendExecutionProvider_TensorRT_V2(options, own.get()));
    };
}

std::string short_name(std::string name) {
    name.resize(name.size() - (name.ends_with(suffix) ? suffix.size() : 0));
    return name;
}

std::vector<const OrtEpDevice*> listed_devices(const Runtime& runtime) {
    const OrtEpDevice* const* all = nullptr;
    std::size_t count = 0;
    if (runtime.has_api(api_with_devices)) {
        runtime.check(runtime->GetEpDevices(runtime.environment(), &all, &count));
    }
    return {all, all + count};
}

// ONNX Runtime tells only a device's ids. A provider that is built on its maker's runtime can ask that.
Device device_of(const Runtime& runtime, const OrtHardwareDevice* hardware, const std::string& name,
                 int index) {
    const auto type = runtime->HardwareDevice_Type(hardware);
    if (type == OrtHardwareDeviceType_CPU) {
        return this_cpu();
    }
    const auto is_named = [&](const char* glob) { return glob_matches(glob, lowercase(name)); };
    if (is_named("*cuda*") || is_named("*tensorrt*")) {
        return cuda_device(index);
    }
    if (is_named("*migraphx*") || is_named("*amdgpu*")) {
        return hip_device(index);
    }
    const std::string_view kind = type == OrtHardwareDeviceType_GPU ? "gpu" : "npu";
    return {sformat("{}_{:04x}_{:04x}", kind, runtime->HardwareDevice_VendorId(hardware),
                    runtime->HardwareDevice_DeviceId(hardware)),
            sformat("{}:{}", kind, index)};
}

// For a provider that tells ONNX Runtime its devices.
Provider on_listed_device(const Runtime& runtime, std::vector<const OrtEpDevice*> devices,
                          const std::string& name, int index) {
    std::erase_if(devices,
                  [&](const OrtEpDevice* one) { return short_name(runtime->EpDevice_EpName(one)) != name; });
    if (index >= std::ssize(devices)) {
        throw Error(sformat("ONNX Runtime lists {} for it, so none has the index {}",
                            counted(devices.size(), "device"), index));
    }
    const OrtEpDevice* chosen = devices[index];
    const bool is_cuda = lowercase(name).starts_with("cuda");
    return {is_cuda ? "ORT_CUDA" : engine_name(name),
            device_of(runtime, runtime->EpDevice_Device(chosen), name, index),
            [&runtime, chosen, is_cuda](OrtSessionOptions* options, const KeyValues& given) {
                const OptionLists lists(given, is_cuda ? KeyValues{{"use_tf32", "0"}} : KeyValues());
                runtime.check(runtime->SessionOptionsAppendExecutionProvider_V2(
                    options, runtime.environment(), &chosen, 1, lists.keys.data(), lists.values.data(),
                    lists.keys.size()));
            }};
}

// Only providers that are known to compute on this machine: Azure's calls a service, and a new one might.
Provider provider_named(const Runtime& runtime, const std::string& name, int index) {
    const std::string engine = engine_name(name);
    if (name == "CPU") {
        return {engine, this_cpu()};
    }
    if (name == "Xnnpack") {
        return {engine, this_cpu(), by_name(runtime, "XNNPACK")};
    }
    if (name == "OpenVINO") {
        return {engine, this_cpu(), by_name(runtime, name, {{"device_type", "CPU"}, {"precision", "FP32"}})};
    }
    if (name == "Dnnl" || name == "ACL" || name == "ArmNN") {
        return {engine, this_cpu(), by_export(runtime, name, 0)};
    }
    if (name == "CUDA") {
        return {engine, cuda_device(index), cuda_without_tf32(runtime, index)};
    }
    if (name == "Tensorrt") {
        return {engine, cuda_device(index), tensorrt(runtime, index)};
    }
    if (name == "MIGraphX" || name == "ROCM") {
        return {engine, hip_device(index), by_export(runtime, name, index)};
    }
    if (name == "Dml" || name == "WebGpu") {
        return on_listed_device(runtime, listed_devices(runtime), name, index);
    }
    throw Error("this plugin does not know how to run it on this machine alone, without a remote service");
}

// Less their common suffix.
std::vector<std::string> provider_names(const Runtime& runtime) {
    char** names = nullptr;
    int count = 0;
    runtime.check(runtime->GetAvailableProviders(&names, &count));
    std::vector<std::string> copies(names, names + count);
    runtime.check(runtime->ReleaseAvailableProviders(names, count));
    std::ranges::transform(copies, copies.begin(), short_name);
    return copies;
}

}  // namespace

Provider provider_in(const Runtime& runtime, const std::filesystem::path& library, int device_index) {
    if (!runtime.has_api(api_with_devices)) {
        throw Error(sformat("ONNX Runtime {} takes no provider as a plugin; 1.{} is the first that does",
                            runtime.version(), api_with_devices));
    }
    const std::vector<const OrtEpDevice*> own = listed_devices(runtime);
    runtime.check(runtime->RegisterExecutionProviderLibrary(
        runtime.environment(), library.stem().string().c_str(), library.c_str()));
    std::vector<const OrtEpDevice*> added = listed_devices(runtime);
    std::erase_if(added, [&](const OrtEpDevice* device) { return std::ranges::count(own, device) > 0; });
    if (added.empty()) {
        throw sdk::Refusal(CLAIMGATE_UNAVAILABLE,
                           "the provider loads, but finds no device that it can run on");
    }
    return on_listed_device(runtime, added, short_name(runtime->EpDevice_EpName(added.front())),
                            device_index);
}

std::vector<Provider> usable_providers(const Runtime& runtime, const claimgate_open_options& options) {
    std::vector<Provider> providers;
    for (const std::string& name : provider_names(runtime)) {
        try {
            Provider provider = provider_named(runtime, name, options.device_index);
            // A build lists a provider even if that provider's own libraries will not load. Trying may take a
            // context on the device.
            if (sdk::is_wanted(provider.engine, options)) {
                session_options(runtime, provider, 1, Settings());
            }
            providers.push_back(std::move(provider));
        } catch (const std::runtime_error& failure) {
            std::fprintf(stderr, "%s is left out: %s\n", engine_name(name).c_str(), failure.what());
        }
    }
    return providers;
}

Owned<OrtSessionOptions> session_options(const Runtime& runtime, const Provider& provider, int threads,
                                         const Settings& settings) {
    auto options = runtime.make(runtime->ReleaseSessionOptions, runtime->CreateSessionOptions);
    runtime.check(runtime->SetIntraOpNumThreads(options.get(), threads));
    // A session runs once or twice, so memory that it kept for the next run would be wasted.
    runtime.check(runtime->DisableCpuMemArena(options.get()));
    runtime.check(runtime->DisableMemPattern(options.get()));
    settings.apply(runtime, *options);
    if (!provider.is_cpu_provider()) {
        runtime.check(runtime->AddSessionConfigEntry(options.get(), "session.disable_cpu_ep_fallback", "1"));
        provider.attach(options.get(), settings.of_provider);
    }
    return options;
}

}  // namespace claimgate::ort
