#pragma once

#include <memory>
#include <string>
#include <vector>

#include <onnxruntime_c_api.h>

#include "os/shared_library.hpp"

namespace claimgate::ort {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// A loaded ONNX Runtime, with its one environment.
class Runtime {
public:
    // `path` is a library, its folder, or null for the default. CLAIMGATE_UNAVAILABLE if there is none.
    explicit Runtime(const char* path);

    const OrtApi* operator->() const { return api_; }
    const os::SharedLibrary& library() const { return library_; }
    const std::string& version() const { return version_; }
    // The table of an older library ends before the functions that came later.
    bool has_api(int version) const { return api_version_ >= version; }
    OrtEnv* environment() const { return environment_.get(); }

    // Throws an sdk::Refusal, never a decline, unless the call succeeded.
    void check(OrtStatus* status) const;
    // This is where ONNX Runtime says what it does not support, so it may throw a decline.
    Owned<OrtSession> session(std::string_view model, const OrtSessionOptions& options) const;
    // A tensor over the caller's memory.
    Owned<OrtValue> tensor(int element_type, const std::vector<std::int64_t>& dims, void* data,
                           std::size_t size) const;
    // Throws an Error unless it has these dims.
    const void* elements_of(OrtValue& tensor, const std::vector<std::int64_t>& dims) const;

    // Calls a function whose last parameter receives a new object.
    template <class Object, class Create, class... Arguments>
    Owned<Object> make(void (*release)(Object*), Create create, Arguments... arguments) const {
        Object* made = nullptr;
        check(create(arguments..., &made));
        return {made, release};
    }

private:
    os::SharedLibrary library_;
    std::string version_;
    int api_version_;
    const OrtApi* api_;
    Owned<OrtEnv> environment_{nullptr, nullptr};
};

}  // namespace claimgate::ort
