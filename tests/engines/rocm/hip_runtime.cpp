// Two GPUs. Their addresses crash the host if it follows them, and work runs only once it is waited for.
//
// Plays hip:no-device, hip:out-of-memory and hip:illegal-address.
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "stand_in.hpp"

namespace claimgate::stand_in {
namespace {

enum Result { Success = 0, InvalidValue = 1, OutOfMemory = 2, NoDevice = 100, IllegalAddress = 700 };

constexpr std::array archs{"gfx942:sramecc+:xnack-", "gfx90a:sramecc+:xnack-"};

struct Runtime {
    int device = -1;
    std::uintptr_t next_address = 0x00de000000000100;  // No better aligned than promised.
    std::map<std::uintptr_t, std::vector<std::byte>> allocations;
    std::set<void*> streams;
    std::vector<std::function<void()>> queue;
    bool has_run_work = false;

    ~Runtime() {
        if (!allocations.empty() || !streams.empty()) {
            log(sformat("leak: {} allocations and {} streams", allocations.size(), streams.size()));
        }
    }

    // Null unless all the bytes lie in one allocation.
    std::byte* bytes_at(const void* pointer, std::size_t size) {
        const auto address = reinterpret_cast<std::uintptr_t>(pointer);
        const auto after = allocations.upper_bound(address);
        if (after == allocations.begin()) {
            return nullptr;
        }
        auto& [base, bytes] = *std::prev(after);
        return address - base + size <= bytes.size() ? bytes.data() + (address - base) : nullptr;
    }
} runtime;

Result misuse(const std::string& what) {
    log("misuse: " + what);
    return InvalidValue;
}

void* as_pointer(std::uintptr_t address) {
    return std::bit_cast<void*>(address);
}

}  // namespace
}  // namespace claimgate::stand_in

using namespace claimgate::stand_in;

// NOLINTBEGIN(readability-identifier-naming)
STAND_IN_API const char* hipGetErrorString(int result) {
    const std::map<int, const char*> texts{{OutOfMemory, "out of memory"},
                                           {NoDevice, "no ROCm-capable device is detected"},
                                           {IllegalAddress, "an illegal memory access was encountered"}};
    return texts.contains(result) ? texts.at(result) : "invalid argument";
}

STAND_IN_API int hipRuntimeGetVersion(int* version) {
    *version = 70'152'802;
    return Success;
}

STAND_IN_API int hipGetDeviceCount(int* count) {
    *count = plays("hip:no-device") ? 0 : archs.size();
    return *count == 0 ? NoDevice : Success;
}

STAND_IN_API int hipSetDevice(int device) {
    if (device < 0 || device >= std::ssize(archs) || !runtime.streams.empty()) {
        return misuse("hipSetDevice of no device, or after a stream was made");
    }
    runtime.device = device;
    return Success;
}

STAND_IN_API int hipGetDevicePropertiesR0600(char* properties, int device) {
    std::memset(properties, '#', 1472);
    std::memcpy(properties + 1160, archs.at(device), std::strlen(archs.at(device)) + 1);
    return Success;
}

STAND_IN_API int hipMemGetInfo(std::size_t* free, std::size_t* total) {
    *total = std::size_t{runtime.device == 0 ? 192U : 64U} << 30;
    *free = *total / 2;
    return Success;
}

STAND_IN_API int hipStreamCreate(void** stream) {
    if (runtime.device < 0) {
        return misuse("hipStreamCreate before hipSetDevice");
    }
    *stream = *runtime.streams.insert(as_pointer(0x5700 + runtime.streams.size())).first;
    return Success;
}

STAND_IN_API int hipStreamDestroy(void* stream) {
    return runtime.streams.erase(stream) == 1 ? Success : misuse("hipStreamDestroy of no stream");
}

STAND_IN_API int hipStreamGetDevice(void* stream, int* device) {
    *device = runtime.device;
    return runtime.streams.contains(stream) ? Success : misuse("this is no stream");
}

STAND_IN_API int hipMalloc(void** pointer, std::size_t size) {
    if (plays("hip:out-of-memory")) {
        return OutOfMemory;
    }
    runtime.allocations[runtime.next_address].assign(size, std::byte{0xcd});
    *pointer = as_pointer(runtime.next_address);
    runtime.next_address += (size / 4096 + 2) * 4096;
    return Success;
}

STAND_IN_API int hipFree(void* pointer) {
    if (!runtime.queue.empty()) {
        return misuse("hipFree while work is pending");
    }
    const bool was_allocated = runtime.allocations.erase(reinterpret_cast<std::uintptr_t>(pointer)) == 1;
    return was_allocated ? Success : misuse("hipFree of no allocation");
}

STAND_IN_API int hipMemGetAddressRange(void** base, std::size_t* size, void* pointer) {
    if (runtime.bytes_at(pointer, 1) == nullptr) {
        return InvalidValue;
    }
    const auto found = std::prev(runtime.allocations.upper_bound(reinterpret_cast<std::uintptr_t>(pointer)));
    *base = as_pointer(found->first);
    *size = found->second.size();
    return Success;
}

STAND_IN_API int hipMemset(void* pointer, int byte, std::size_t size) {
    std::byte* bytes = runtime.bytes_at(pointer, size);
    if (bytes == nullptr) {
        return misuse("hipMemset outside any allocation");
    }
    std::memset(bytes, byte, size);
    return Success;
}

STAND_IN_API int hipMemcpy(void* to, const void* from, std::size_t size, int kind) {
    std::byte* bytes = runtime.bytes_at(kind == 1 ? to : from, size);
    if ((kind != 1 && kind != 2) || bytes == nullptr || !runtime.queue.empty()) {
        return misuse("hipMemcpy of the wrong kind, outside any allocation, or while work is pending");
    }
    std::memcpy(kind == 1 ? bytes : to, kind == 1 ? from : bytes, size);
    return Success;
}

STAND_IN_API int hipLaunchHostFunc(void* stream, void (*function)(void*), void* argument) {
    if (!runtime.streams.contains(stream)) {
        return misuse("work was given to no stream");
    }
    runtime.queue.emplace_back([=] { function(argument); });
    return Success;
}

STAND_IN_API int hipDeviceSynchronize() {
    for (const auto& work : std::exchange(runtime.queue, {})) {
        work();
        runtime.has_run_work = true;
    }
    return runtime.has_run_work && plays("hip:illegal-address") ? IllegalAddress : Success;
}
// NOLINTEND(readability-identifier-naming)
