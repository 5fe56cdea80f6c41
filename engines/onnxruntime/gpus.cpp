#include "onnxruntime/gpus.hpp"

#include <array>
#include <cstring>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/shared_library.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::ort {
namespace {

// A library whose functions return 0 when they succeed.
class Driver {
public:
    Driver(const std::vector<std::string>& shared_objects, const std::vector<std::string>& dlls)
        : library_(sdk::first_library_of(os::SharedLibrary::extension() == ".dll" ? dlls : shared_objects)) {}

    template <class... Arguments>
    void call(const char* name, Arguments... arguments) const {
        auto* const function = library_.find<int(Arguments...)>(name);
        if (function == nullptr) {
            throw Error(sformat("{} does not export {}", library_.file().string(), name));
        }
        if (const int code = function(arguments...); code != 0) {
            throw Error(sformat("{} of {} failed with code {}", name, library_.file().string(), code));
        }
    }

private:
    os::SharedLibrary library_;
};

// HIP's hipDeviceProp_tR0600, which is frozen, with only the members that matter here.
struct HipProperties {
    std::array<char, 288> before_memory;
    std::uint64_t memory_bytes;
    std::array<char, 864> before_arch;
    std::array<char, 256> arch;
    std::array<char, 56> rest;
};
static_assert(offsetof(HipProperties, arch) == 1160 && sizeof(HipProperties) == 1472);

}  // namespace

Device cuda_device(int index) {
    constexpr int capability_major = 75, capability_minor = 76;
    const Driver cuda({"libcuda.so.1"}, {"nvcuda.dll"});
    int device = 0, major = 0, minor = 0;
    std::size_t memory = 0;
    cuda.call("cuInit", 0U);
    cuda.call("cuDeviceGet", &device, index);
    cuda.call("cuDeviceGetAttribute", &major, capability_major, device);
    cuda.call("cuDeviceGetAttribute", &minor, capability_minor, device);
    cuda.call("cuDeviceTotalMem_v2", &memory, device);
    return {sformat("sm_{}{}", major, minor), sdk::gpu_name(index), memory};
}

Device hip_device(int index) {
    const Driver hip({"libamdhip64.so.7", "libamdhip64.so.6"}, {"amdhip64_7.dll", "amdhip64_6.dll"});
    HipProperties properties{};
    hip.call("hipGetDevicePropertiesR0600", &properties, index);
    properties.arch.back() = '\0';
    return {properties.arch.data(), sdk::gpu_name(index), properties.memory_bytes};
}

}  // namespace claimgate::ort
