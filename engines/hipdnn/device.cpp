#include "hipdnn/device.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace claimgate::hipdnn {
namespace {

// Of hipError_t.
constexpr int out_of_memory = 2;
constexpr int insufficient_driver = 35;
constexpr int no_device = 100;
constexpr int illegal_address = 700;
constexpr int launch_failure = 719;

// Of hipMemcpyKind.
constexpr int host_to_device = 1;
constexpr int device_to_host = 2;

// hipDeviceProp_t, in the layout that the suffix R0600 freezes.
struct Properties {
    alignas(8) std::array<char, 1160> before;
    std::array<char, 256> gcn_arch_name;
    std::array<char, 56> after;
};
static_assert(sizeof(Properties) == 1472);

claimgate_status status_of(int result) {
    switch (result) {
    case out_of_memory:
        return CLAIMGATE_OUT_OF_MEMORY;
    case illegal_address:
    case launch_failure:
        return CLAIMGATE_DEVICE_LOST;
    default:
        return CLAIMGATE_ERROR;
    }
}

}  // namespace

template <class Function, class... Arguments>
void Device::call(const Function& function, Arguments... arguments) const {
    if (const int result = function(arguments...); result != 0) {
        throw sdk::Refusal(status_of(result),
                           sformat("{} failed: {} ({})", function.name(), error_string_(result), result));
    }
}

Device::Device(const os::SharedLibrary& runtime, int index)
    : error_string_(runtime, "hipGetErrorString"),
      malloc_(runtime, "hipMalloc"),
      free_(runtime, "hipFree"),
      memset_(runtime, "hipMemset"),
      memcpy_(runtime, "hipMemcpy"),
      synchronize_(runtime, "hipDeviceSynchronize"),
      destroy_stream_(runtime, "hipStreamDestroy") {
    if (int version = 0; Export<int(int*)>(runtime, "hipRuntimeGetVersion")(&version) == 0) {
        runtime_version_ =
            sformat("{}.{}.{}", version / 10'000'000, version / 100'000 % 100, version % 100'000);
    }
    const Export<int(Properties*, int)> get_properties(runtime, "hipGetDevicePropertiesR0600");
    select(runtime, index);

    Properties properties{};
    call(get_properties, &properties, index);
    arch_.assign(properties.gcn_arch_name.begin(), std::ranges::find(properties.gcn_arch_name, '\0'));
    std::size_t free = 0;
    std::size_t total = 0;
    call(Export<int(std::size_t*, std::size_t*)>(runtime, "hipMemGetInfo"), &free, &total);
    memory_bytes_ = total;
    call(Export<int(void**)>(runtime, "hipStreamCreate"), &stream_);
}

void Device::select(const os::SharedLibrary& runtime, int index) {
    int count = 0;
    const int result = Export<int(int*)>(runtime, "hipGetDeviceCount")(&count);
    if (result != 0 || count == 0) {
        const bool is_absent = result == 0 || result == no_device || result == insufficient_driver;
        throw sdk::Refusal(is_absent ? CLAIMGATE_UNAVAILABLE : CLAIMGATE_ERROR,
                           sformat("the HIP runtime {} finds no GPU: hipGetDeviceCount says \"{}\" ({})",
                                   runtime_version_, error_string_(result), result));
    }
    if (index >= count) {
        throw sdk::Refusal(CLAIMGATE_UNAVAILABLE, sformat("there is no device {}: the HIP runtime finds {}",
                                                          index, counted(count, "GPU")));
    }
    call(Export<int(int)>(runtime, "hipSetDevice"), index);
}

Device::~Device() {
    destroy_stream_(stream_);
}

Device::Memory Device::allocate(std::size_t size) const {
    void* address = nullptr;
    call(malloc_, &address, size);
    return {static_cast<std::byte*>(address), [this](std::byte* memory) { free_(memory); }};
}

void Device::fill(std::byte* on_device, std::size_t size, int byte) const {
    call(memset_, on_device, byte, size);
}

void Device::upload(std::span<const std::byte> bytes, std::byte* on_device) const {
    call(memcpy_, on_device, bytes.data(), bytes.size(), host_to_device);
}

void Device::download(const std::byte* on_device, std::span<std::byte> bytes) const {
    call(memcpy_, bytes.data(), on_device, bytes.size(), device_to_host);
}

void Device::synchronize() const {
    call(synchronize_);
}

}  // namespace claimgate::hipdnn
