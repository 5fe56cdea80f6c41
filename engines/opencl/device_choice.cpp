#include "opencl/device_choice.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::opencl {
namespace {

using Name = std::array<char, 1024>;

// Zero if the device does not say.
template <class Value>
Value property(cl_device_id device, cl_device_info name) {
    Value value{};
    CLAIMGATE_CL(clGetDeviceInfo)(device, name, sizeof value, &value, nullptr);
    return value;
}

// The loader and the drivers report having nothing to list as an error.
template <class Item, class List>
std::vector<Item> listed_by(List list) {
    cl_uint count = 0;
    if (list(0, nullptr, &count) != CL_SUCCESS || count == 0) {
        return {};
    }
    std::vector<Item> items(count);
    check(list(count, items.data(), nullptr), "list its devices");
    return items;
}

std::vector<DeviceInfo> all_devices() {
    std::vector<DeviceInfo> devices;
    for (cl_platform_id platform : listed_by<cl_platform_id>(CLAIMGATE_CL(clGetPlatformIDs))) {
        Name name{};
        CLAIMGATE_CL(clGetPlatformInfo)(platform, CL_PLATFORM_NAME, name.size(), name.data(), nullptr);
        const auto list = [&](cl_uint room, cl_device_id* ids, cl_uint* count) {
            return CLAIMGATE_CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, room, ids, count);
        };
        for (cl_device_id id : listed_by<cl_device_id>(list)) {
            devices.push_back(
                {.id = id,
                 .name = std::string(trim(property<Name>(id, CL_DEVICE_NAME).data())),
                 .platform = name.data(),
                 .is_gpu = (property<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
                 .has_double = property<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
                 .largest_group = property<std::size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE)});
        }
    }
    return devices;
}

}  // namespace

DeviceInfo choose_device(int index, std::string_view platform) {
    std::vector<DeviceInfo> devices = all_devices();
    std::erase_if(devices, [&](const DeviceInfo& device) {
        return lowercase(device.platform).find(lowercase(platform)) == std::string::npos;
    });
    if (devices.empty()) {
        throw sdk::Refusal(CLAIMGATE_UNAVAILABLE,
                           platform.empty()
                               ? "OpenCL finds no device; install the OpenCL driver of the GPU's vendor"
                               : sformat("OpenCL finds no device on a platform named like \"{}\"", platform));
    }
    if (std::ranges::any_of(devices, &DeviceInfo::is_gpu)) {
        std::erase_if(devices, [](const DeviceInfo& device) { return !device.is_gpu; });
    }
    if (index >= std::ssize(devices)) {
        std::vector<std::string> names;
        names.reserve(devices.size());
        for (const DeviceInfo& device : devices) {
            names.push_back(sformat("{} is {}", names.size(), device.name));
        }
        throw sdk::Refusal(CLAIMGATE_UNAVAILABLE,
                           sformat("OpenCL has no device {}: {}", index, join(names, "; ")));
    }
    return devices[index];
}

}  // namespace claimgate::opencl
