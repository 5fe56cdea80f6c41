#pragma once

#include "base/files.hpp"
#include "os/shared_library.hpp"
#include "sdk/plugin.hpp"

namespace claimgate::hipdnn {

// Each throws a Refusal that says where it looked. `named` is a file or a folder, and either argument may
// be null.
os::SharedLibrary find_backend(const char* named, const char* foreign_plugin);
// The runtime that the backend itself uses, if there is a backend.
os::SharedLibrary find_runtime(const std::optional<os::SharedLibrary>& backend);

// An export that must be there.
template <class Signature>
class Export;

template <class Result, class... Parameters>
class Export<Result(Parameters...)> {
public:
    Export(const os::SharedLibrary& library, const char* name)
        : name_(name), function_(library.find<Result(Parameters...)>(name)) {
        if (function_ == nullptr) {
            throw Error(sformat("{} does not export {}", library.file().string(), name));
        }
    }

    const char* name() const { return name_; }
    Result operator()(Parameters... arguments) const { return function_(arguments...); }

private:
    const char* name_;
    Result (*function_)(Parameters...);
};

}  // namespace claimgate::hipdnn
