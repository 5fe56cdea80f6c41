#pragma once

#include <cstdint>
#include <string>

#include "opencl/api.hpp"

namespace claimgate::opencl {

struct DeviceInfo {
    cl_device_id id = nullptr;
    std::string name;
    std::string platform;
    bool is_gpu = false;
    bool has_double = false;
    std::size_t largest_group = 0;
};

// Counts through the GPUs of the platforms whose name contains `platform`, or, if they have none, through
// their other devices. Throws a Refusal that lists what there is.
DeviceInfo choose_device(int index, std::string_view platform = {});

}  // namespace claimgate::opencl
