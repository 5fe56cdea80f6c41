#pragma once

#include <cstdint>
#include <string>

namespace claimgate::ort {

// What claimgate_engine_info says about where an engine runs.
struct Device {
    std::string arch;
    std::string name;  // Empty for the CPU.
    std::uint64_t memory_bytes = 0;
};

// ONNX Runtime does not tell a GPU's architecture, so its maker's runtime is asked. Both throw
// std::runtime_error, saying what is missing.
Device cuda_device(int index);
Device hip_device(int index);

}  // namespace claimgate::ort
