// The backend's handle, plugins and errors.
#include "backend.hpp"

#include <array>
#include <cstring>
#include <optional>
#include <utility>

namespace claimgate::stand_in {
namespace {

struct State {
    std::optional<std::vector<fs::path>> paths;
    std::unique_ptr<Handle> handle;
    std::string last_error;

    ~State() {
        if (handle) {
            log("leak: the handle");
        }
    }
} state;

std::vector<fs::path> default_plugins() {
    const bool is_windows = os::platform() == "windows";
    const os::SharedLibrary self(is_windows ? "hipdnn_backend.dll" : "libhipdnn_backend.so");
    const fs::path beside = self.file().parent_path() / "hipdnn_plugins" / "engines";
    std::vector<fs::path> files;
    for (const auto& entry :
         fs::directory_iterator(os::environment_variable("HIPDNN_PLUGIN_DIR").value_or(beside.string()))) {
        files.push_back(entry.path());
    }
    // MIOpen's engines rank before the others, although their names are listed after.
    std::ranges::sort(files, std::greater{});
    return files;
}

void load(const fs::path& file, Handle& handle) {
    Plugin plugin{file, os::SharedLibrary(file)};
    int type = 0;
    plugin.call("hipdnnPluginGetType", &type);
    if (type != 1) {
        throw Failure(PluginError, "Plugin type mismatch");
    }
    std::array<std::int64_t, 8> ids{};
    std::uint32_t count = 0;
    plugin.call("hipdnnEnginePluginGetAllEngineIds", ids.data(), std::uint32_t{ids.size()}, &count);
    plugin.engines.assign(ids.begin(), ids.begin() + count);
    try {
        plugin.call("hipdnnEnginePluginCreate", &plugin.handle);
    } catch (const Failure&) {
        plugin.handle = nullptr;  // Nobody is told, and its engines stay listed.
    }
    handle.plugins.push_back(std::move(plugin));
}

std::map<std::string, std::int64_t> engines_by_name(const Handle& handle) {
    std::map<std::string, std::int64_t> engines;
    for (const Plugin& plugin : handle.plugins) {
        for (const std::int64_t id : plugin.engines) {
            std::string name = sformat("0x{:016X}", static_cast<std::uint64_t>(id));
            for (const char* known : {"MIOPEN_ENGINE", "MIOPEN_ENGINE_DETERMINISTIC"}) {
                name = engine_id(known) == id ? known : name;
            }
            engines[name] = id;
        }
    }
    return engines;
}

void copy_text(const std::string& text, char* buffer, std::size_t capacity) {
    demand(capacity > text.size(), "a text buffer is too short");
    std::memcpy(buffer, text.c_str(), text.size() + 1);
}

}  // namespace

void misuse(const std::string& what, Status status) {
    log("misuse: " + what);
    throw Failure(status, what);
}

int guarded(const std::function<void()>& body) {
    try {
        body();
        return Success;
    } catch (const Failure& failure) {
        state.last_error = failure.what();
        return failure.status;
    } catch (const std::exception& failure) {
        state.last_error = failure.what();
        return InternalError;
    }
}

Handle& handle_at(void* pointer) {
    demand(pointer != nullptr && pointer == state.handle.get(), "this is not the handle");
    return *state.handle;
}

}  // namespace claimgate::stand_in

using namespace claimgate;
using namespace claimgate::stand_in;

// NOLINTBEGIN(readability-identifier-naming)
STAND_IN_API const char* hipdnnVersionString_ext() {
    return "0.3.0.stand-in";
}

STAND_IN_API const char* hipdnnGetErrorString(int status) {
    const std::map<int, const char*> names{{BadParam, "HIPDNN_STATUS_BAD_PARAM"},
                                           {NotSupported, "HIPDNN_STATUS_NOT_SUPPORTED"},
                                           {InternalError, "HIPDNN_STATUS_INTERNAL_ERROR"},
                                           {PluginError, "HIPDNN_STATUS_PLUGIN_ERROR"}};
    return names.contains(status) ? names.at(status) : "another status";
}

STAND_IN_API void hipdnnGetLastErrorString(char* text, std::size_t capacity) {
    copy_text(std::exchange(state.last_error, "").substr(0, capacity - 1), text, capacity);
}

STAND_IN_API int hipdnnSetEnginePluginPaths_ext(std::size_t count, const char* const* paths, int mode) {
    return guarded([&] {
        demand(!state.handle, "plugin paths were set while a handle exists", NotSupported);
        demand(mode == 1, "the default plugins would be loaded too");
        state.paths.emplace(paths, paths + count);
        demand(std::ranges::all_of(*state.paths, &fs::path::is_absolute), "a plugin's path is relative");
    });
}

STAND_IN_API int hipdnnCreate(void** handle) {
    return guarded([&] {
        demand(!state.handle, "a second handle");
        state.handle = std::make_unique<Handle>();
        for (const fs::path& file : state.paths ? *state.paths : default_plugins()) {
            guarded([&] { load(file, *state.handle); });
        }
        *handle = state.handle.get();
    });
}

STAND_IN_API int hipdnnDestroy(void* handle) {
    return guarded([&] {
        demand(live_descriptors() == 0, "descriptors outlive the handle");
        int device = 0;
        demand(hipStreamGetDevice(handle_at(handle).stream, &device) == 0, "the handle outlives its stream");
        for (const Plugin& plugin : handle_at(handle).plugins) {
            if (plugin.handle != nullptr) {
                plugin.call("hipdnnEnginePluginDestroy", plugin.handle);
            }
        }
        state.handle.reset();
        log("closed");
    });
}

STAND_IN_API int hipdnnSetStream(void* handle, void* stream) {
    return guarded([&] {
        handle_at(handle).stream = stream;
        for (const Plugin& plugin : handle_at(handle).plugins) {
            if (plugin.handle != nullptr) {
                plugin.call("hipdnnEnginePluginSetStream", plugin.handle, stream);
            }
        }
    });
}

STAND_IN_API int hipdnnGetLoadedEnginePluginPaths_ext(void* handle, std::size_t* count, char** paths,
                                                      std::size_t* longest) {
    return guarded([&] {
        const std::vector<Plugin>& plugins = handle_at(handle).plugins;
        if (paths == nullptr) {
            *count = plugins.size();
            *longest = 0;
        }
        demand(*count >= plugins.size(), "too few path buffers");
        for (std::size_t i = 0; i < plugins.size(); ++i) {
            if (paths == nullptr) {
                *longest = std::max(*longest, plugins[i].file.string().size() + 1);
            } else {
                copy_text(plugins[i].file.string(), paths[i], *longest);
            }
        }
    });
}

STAND_IN_API int hipdnnGetEngineCount_ext(void* handle, std::size_t* count) {
    return guarded([&] { *count = engines_by_name(handle_at(handle)).size(); });
}

STAND_IN_API int hipdnnGetEngineInfo_ext(void* handle, std::size_t index, std::int64_t* id, char* name,
                                         std::size_t* name_size, char* plugin, std::size_t* plugin_size,
                                         char* version, std::size_t* version_size, char* type,
                                         std::size_t* type_size) {
    return guarded([&] {
        const auto engines = engines_by_name(handle_at(handle));
        demand(index < engines.size(), "no engine has this index");
        const auto& engine = *std::next(engines.begin(), static_cast<std::ptrdiff_t>(index));
        *id = engine.second;
        const std::array<std::string, 4> texts{engine.first, "stand-in", "1.0.0",
                                               "HIPDNN_PLUGIN_TYPE_ENGINE"};
        const std::array buffers{name, plugin, version, type};
        const std::array sizes{name_size, plugin_size, version_size, type_size};
        for (std::size_t i = 0; i < texts.size(); ++i) {
            demand(sizes[i] != nullptr, "a length pointer is null");
            if (std::ranges::count(buffers, nullptr) > 0) {
                *sizes[i] = texts[i].size() + 1;
            } else {
                copy_text(texts[i], buffers[i], *sizes[i]);
            }
        }
    });
}
// NOLINTEND(readability-identifier-naming)
