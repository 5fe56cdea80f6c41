#include "hipdnn/libraries.hpp"

#include "base/text.hpp"
#include "os/paths.hpp"
#include "os/system.hpp"

namespace claimgate::hipdnn {
namespace {

using Paths = std::vector<fs::path>;

// Stands in a list of folders for the system's own search.
const fs::path system_path;

bool is_windows() {
    return os::platform() == "windows";
}

Paths backend_names() {
    return is_windows() ? Paths{"hipdnn_backend.dll"} : Paths{"libhipdnn_backend.so"};
}

Paths runtime_names() {
    return is_windows() ? Paths{"amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"}
                        : Paths{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"};
}

void add_usual_folders(Paths& folders) {
    for (const char* variable : {"ROCM_PATH", "HIP_PATH"}) {
        if (const auto root = os::environment_variable(variable)) {
            folders.push_back(os::full_path(*root) / (is_windows() ? "bin" : "lib"));
        }
    }
    folders.push_back(system_path);
    if (!is_windows()) {
        folders.emplace_back("/opt/rocm/lib");
    }
}

// A file that is there and does not load is an error: going on would test another installation.
os::SharedLibrary search(std::string_view what, const Paths& names, const Paths& folders) {
    std::vector<std::string> places;
    for (const fs::path& folder : folders) {
        std::string loader_says;
        for (const fs::path& name : names) {
            if (folder == system_path) {
                try {
                    return os::SharedLibrary(name);
                } catch (const std::runtime_error& failure) {
                    loader_says = failure.what();
                }
            } else if (std::error_code ignored; fs::exists(folder / name, ignored)) {
                return os::SharedLibrary(folder / name);
            }
        }
        places.push_back(folder == system_path ? sformat("the system's library path ({})", loader_says)
                                               : folder.string());
    }
    throw sdk::Refusal(CLAIMGATE_UNAVAILABLE, sformat("{} ({}) is not in {}", what, names.back().string(),
                                                      join(places, ", nor in ")));
}

os::SharedLibrary search_for_backend(const char* named, const char* foreign_plugin) {
    constexpr std::string_view what = "hipDNN's backend";
    if (named != nullptr) {
        return fs::is_directory(named) ? search(what, backend_names(), {named}) : os::SharedLibrary(named);
    }
    if (const auto folder = os::environment_variable("HIPDNN_BACKEND_LIBRARY_PATH")) {
        return search(what, backend_names(), {os::full_path(*folder)});
    }
    Paths folders;
    if (foreign_plugin != nullptr) {
        // An installed plugin lies in hipdnn_plugins/engines, beside its backend.
        const fs::path above = fs::path(foreign_plugin).parent_path().parent_path();
        if (above.filename() == "hipdnn_plugins") {
            folders.push_back(above.parent_path());
        }
    }
    add_usual_folders(folders);
    return search(what, backend_names(), folders);
}

}  // namespace

os::SharedLibrary find_backend(const char* named, const char* foreign_plugin) {
    const os::SharedLibrary library = search_for_backend(named, foreign_plugin);
    if (library.address_of("hipdnnBackendExecute") == nullptr) {
        throw Error(sformat("{} is not hipDNN's backend", library.file().string()));
    }
    if (library.address_of("hipdnnBackendCreateAndDeserializeJsonGraph_ext") == nullptr) {
        throw Error(sformat("{} is too old: it takes no graphs in JSON, as builds since April 2026 do",
                            library.file().string()));
    }
    return library;
}

os::SharedLibrary find_runtime(const std::optional<os::SharedLibrary>& backend) {
    // On Linux, a library also answers for the exports of those that it links.
    if (backend && backend->address_of("hipGetDeviceCount") != nullptr) {
        return *backend;
    }
    Paths folders;
    if (backend) {
        folders.push_back(backend->file().parent_path());
    }
    add_usual_folders(folders);
    return search("the HIP runtime", runtime_names(), folders);
}

}  // namespace claimgate::hipdnn
