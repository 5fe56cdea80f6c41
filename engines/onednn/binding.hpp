#pragma once

#include <memory>

#include <oneapi/dnnl/dnnl_types.h>

#include "os/shared_library.hpp"

// Typed access to the C functions of a oneDNN that was loaded at run time.
namespace claimgate::onednn {

// A memory descriptor: a public struct in oneDNN 2, an opaque one in 3, and passed by pointer in both.
struct Layout;

template <class Object>
using Owned = std::unique_ptr<Object, dnnl_status_t (*)(Object*)>;

using Descriptor = Owned<dnnl_primitive_desc>;

// Throws the Refusal that stands for a status other than success.
[[noreturn]] void refuse(dnnl_status_t status, const char* function);

// Throws if the library lacks the symbol.
void* required_symbol(const os::SharedLibrary& library, const char* name);

// Gives the name of a function that only later releases have, or declines the graph that needs it.
const char* or_decline(const os::SharedLibrary& library, const char* name);

template <class Signature>
Signature* required(const os::SharedLibrary& library, const char* name) {
    return reinterpret_cast<Signature*>(required_symbol(library, name));
}

// A function that returns a status, turned into one that throws.
template <class... Parameters>
class Procedure {
public:
    Procedure(const os::SharedLibrary& library, const char* name)
        : name_(name), function_(required<dnnl_status_t(Parameters...)>(library, name)) {}

    void operator()(Parameters... arguments) const {
        if (const dnnl_status_t status = function_(arguments...); status != dnnl_success) {
            refuse(status, name_);
        }
    }

private:
    const char* name_;
    dnnl_status_t (*function_)(Parameters...);
};

// A function that makes an object through its first parameter, with the function that destroys it.
template <class Object, class... Parameters>
class Factory {
public:
    Factory(const os::SharedLibrary& library, const char* create, const char* destroy)
        : create_(library, create), destroy_(required<dnnl_status_t(Object*)>(library, destroy)) {}

    Owned<Object> operator()(Parameters... arguments) const {
        Object* made = nullptr;
        create_(&made, arguments...);
        return {made, destroy_};
    }

private:
    Procedure<Object**, Parameters...> create_;
    dnnl_status_t (*destroy_)(Object*);
};

template <class... Parameters>
struct DescriptorFactory : Factory<dnnl_primitive_desc, Parameters...> {
    DescriptorFactory(const os::SharedLibrary& library, const char* create)
        : Factory<dnnl_primitive_desc, Parameters...>(library, create, "dnnl_primitive_desc_destroy") {}
};

}  // namespace claimgate::onednn
