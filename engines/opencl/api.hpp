#pragma once

#include <memory>
#include <string_view>

#include <CL/cl.h>

#include "os/shared_library.hpp"

// Calls an OpenCL function by name, with the signature that its header gives.
#define CLAIMGATE_CL(function) (::claimgate::opencl::function_named<decltype(function)>(#function))

namespace claimgate::opencl {

// Loads the library on first use. Throws a Refusal if it is absent.
void* address_of(const char* function);

template <class Function>
Function* function_named(const char* name) {
    return reinterpret_cast<Function*>(address_of(name));
}

// Throws unless the status is CL_SUCCESS.
void check(cl_int status, std::string_view step);

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int(CL_API_CALL*)(Handle)>;

}  // namespace claimgate::opencl
