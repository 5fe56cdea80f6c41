#pragma once

#include <functional>

#include "claimgate/engine.h"
#include "onnxruntime/gpus.hpp"
#include "onnxruntime/settings.hpp"

namespace claimgate::ort {

// An execution provider that is ready to run on one device.
struct Provider {
    std::string engine;  // "ORT_CUDA".
    Device device;
    // Adds it to a session. Empty for the CPU provider, which every session has.
    std::function<void(OrtSessionOptions*, const KeyValues& options)> attach;

    bool is_cpu_provider() const { return !attach; }
};

// In ONNX Runtime's order of preference. Says on stderr why any of the library's is left out.
std::vector<Provider> usable_providers(const Runtime& runtime, const claimgate_open_options& options);
// The one that ships as a plugin of ONNX Runtime's, in this file.
Provider provider_in(const Runtime& runtime, const std::filesystem::path& library, int device_index);

// Under these, a session fails to load unless the provider takes every node.
Owned<OrtSessionOptions> session_options(const Runtime& runtime, const Provider& provider, int threads,
                                         const Settings& settings);

}  // namespace claimgate::ort
