#include "os/shared_library.hpp"

#include <stdexcept>

#include <dlfcn.h>
#include <link.h>

namespace claimgate::os {

SharedLibrary::SharedLibrary(const std::filesystem::path& file)
    : handle_(::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
        throw std::runtime_error(::dlerror());
    }
}

void* SharedLibrary::address_of(const char* symbol) const {
    return ::dlsym(handle_, symbol);
}

std::filesystem::path SharedLibrary::file() const {
    link_map* entry = nullptr;
    if (::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) != 0) {
        throw std::runtime_error(::dlerror());
    }
    return std::filesystem::weakly_canonical(entry->l_name);
}

std::filesystem::path SharedLibrary::file_holding(const void* address) {
    Dl_info found{};
    return ::dladdr(address, &found) != 0 ? found.dli_fname : "";
}

std::string_view SharedLibrary::extension() {
    return ".so";
}

}  // namespace claimgate::os
