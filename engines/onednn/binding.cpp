#include "onednn/binding.hpp"

#include "base/error.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::onednn {

void refuse(dnnl_status_t status, const char* function) {
    const auto refusal = [&](claimgate_status meaning, const auto& answer) {
        return sdk::Refusal(meaning, sformat("{} returned {}", function, answer));
    };
    switch (status) {
    case dnnl_unimplemented:
        throw refusal(CLAIMGATE_DECLINED, "unimplemented");
    case dnnl_invalid_arguments:
        throw refusal(CLAIMGATE_INVALID_GRAPH, "invalid_arguments");
    case dnnl_out_of_memory:
        throw refusal(CLAIMGATE_OUT_OF_MEMORY, "out_of_memory");
    case dnnl_runtime_error:
        throw refusal(CLAIMGATE_ERROR, "runtime_error");
    default:
        throw refusal(CLAIMGATE_ERROR, static_cast<int>(status));
    }
}

const char* or_decline(const os::SharedLibrary& library, const char* name) {
    if (library.address_of(name) == nullptr) {
        sdk::decline(sformat("this oneDNN is too old to have {}", name));
    }
    return name;
}

void* required_symbol(const os::SharedLibrary& library, const char* name) {
    if (void* address = library.address_of(name)) {
        return address;
    }
    throw Error(sformat("{} is not oneDNN 2.6 or later: it has no {}", library.file().string(), name));
}

}  // namespace claimgate::onednn
