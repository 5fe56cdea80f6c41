#include "hipdnn/roster.hpp"

#include <algorithm>

#include "os/system.hpp"

namespace claimgate::hipdnn {
namespace {

// An engine's id is the 64-bit FNV-1a hash of its name.
constexpr std::uint64_t fnv_basis = 0xcbf29ce484222325;
constexpr std::uint64_t fnv_prime = 0x100000001b3;
constexpr std::uint64_t fnv_prime_inverse = 0xce965057aff6957b;
static_assert(fnv_prime * fnv_prime_inverse == 1);

bool is_name_character(char character) {
    return character > ' ' && character <= '~';
}

// The C string in `bytes` that hashes to `id`. A linker may have made it the tail of a longer one, so the
// hash is undone from each string's end.
std::optional<std::string> name_within(std::string_view bytes, std::int64_t id) {
    for (std::size_t end = bytes.find('\0'); end != std::string_view::npos; end = bytes.find('\0', end + 1)) {
        auto hash = static_cast<std::uint64_t>(id);
        for (std::size_t start = end; start > 0 && is_name_character(bytes[start - 1]);) {
            hash = (hash * fnv_prime_inverse) ^ static_cast<std::uint64_t>(bytes[--start]);
            if (hash == fnv_basis) {
                return std::string(bytes.substr(start, end - start));
            }
        }
    }
    return std::nullopt;
}

// A backend lists an engine that it has not heard of by its id, but claims go by name.
bool is_nameless(const ListedEngine& engine) {
    return engine.name.starts_with("0x");
}

void take_names_from(std::string_view bytes, std::vector<ListedEngine>& engines) {
    for (ListedEngine& engine : engines) {
        if (is_nameless(engine)) {
            engine.name = name_within(bytes, engine.id).value_or(engine.name);
        }
    }
}

void recover_names(std::vector<ListedEngine>& engines, const std::vector<fs::path>& plugins) {
    std::string offered = os::environment_variable("CLAIMGATE_HIPDNN_ENGINE_NAMES").value_or("") + ",";
    std::ranges::replace(offered, ',', '\0');
    take_names_from(offered, engines);
    for (const fs::path& plugin : plugins) {
        if (std::ranges::any_of(engines, is_nameless) && fs::file_size(plugin) <= max_file_size) {
            take_names_from(read_file(plugin), engines);
        }
    }
}

// The backend only logs that a plugin could not create its handle, so we have it create another.
void require_start(const fs::path& file) {
    const os::SharedLibrary plugin(file);
    void* handle = nullptr;
    const int status = Export<int(void**)>(plugin, "hipdnnEnginePluginCreate")(&handle);
    if (status != 0 || handle == nullptr) {
        const char* reason = nullptr;
        Export<void(const char**)>(plugin, "hipdnnPluginGetLastErrorString")(&reason);
        throw Error(sformat("{} cannot create its handle (status {}): {}", file.string(), status,
                            reason != nullptr ? reason : "it gives no reason"));
    }
    Export<int(void*)>(plugin, "hipdnnEnginePluginDestroy")(handle);
}

}  // namespace

std::vector<ListedEngine> working_engines(const Backend& backend, bool plugin_was_named) {
    const std::vector<fs::path> plugins = backend.plugin_files();
    const std::string& error = backend.loading_error();
    if (plugin_was_named && plugins.empty()) {
        throw Error("hipDNN did not load it: " + (error.empty() ? "HIPDNN_LOG_LEVEL=info shows why" : error));
    }
    if (!plugin_was_named && !error.empty()) {
        throw Error("one of hipDNN's default plugins did not load: " + error);
    }
    if (plugins.empty()) {
        throw sdk::Refusal(CLAIMGATE_UNAVAILABLE,
                           "hipDNN has no plugin in HIPDNN_PLUGIN_DIR or, if that is not set, in "
                           "hipdnn_plugins/engines beside its backend");
    }
    std::ranges::for_each(plugins, require_start);
    std::vector<ListedEngine> engines = backend.engines();
    recover_names(engines, plugins);
    if (engines.empty()) {
        throw Error("hipDNN loaded a plugin, but lists no engine");
    }
    return engines;
}

}  // namespace claimgate::hipdnn
