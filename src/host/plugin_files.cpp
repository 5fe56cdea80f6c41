#include "host/plugin_files.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/paths.hpp"
#include "os/shared_library.hpp"
#include "os/system.hpp"

namespace claimgate {
namespace {

// Never default plugins, since they take an interpreter and seconds to start.
constexpr std::array<std::string_view, 4> python_plugins{"cudnn", "openvino", "pinned", "pytorch"};

}  // namespace

fs::path shipped_plugin_folder() {
    return os::executable_path().parent_path().parent_path() / CLAIMGATE_PLUGIN_SUBDIR;
}

fs::path python_folder() {
    return shipped_plugin_folder() / "python";
}

os::Command python_command(const std::optional<std::string>& interpreter, std::string_view script) {
    return {{interpreter.value_or(os::default_python()), "-uB", (python_folder() / script).string()}};
}

bool is_python_plugin(const fs::path& file) {
    return file.extension() == ".py";
}

std::vector<fs::path> plugins_in(const fs::path& folder) {
    std::vector<fs::path> files;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
        if (entry.path().extension() == os::SharedLibrary::extension()) {
            files.push_back(os::full_path(entry.path()));
        }
    }
    std::ranges::sort(files, {},
                      [](const fs::path& file) { return std::pair(file.stem() == "example", file); });
    return files;
}

std::vector<fs::path> default_plugins() {
    const auto folder = os::environment_variable("CLAIMGATE_PLUGIN_DIR");
    if (folder && !fs::is_directory(*folder)) {
        throw Error({*folder}, "CLAIMGATE_PLUGIN_DIR names no folder");
    }
    return plugins_in(folder ? fs::path(*folder) : shipped_plugin_folder());
}

fs::path find_plugin(const std::string& article) {
    std::vector<std::string> short_names;
    for (const fs::path& file : plugins_in(shipped_plugin_folder())) {
        if (short_names.emplace_back(file.stem().string()) == article) {
            return file;
        }
    }
    for (const std::string_view name : python_plugins) {
        if (short_names.emplace_back(name) == article) {
            return python_folder() / "plugins" / sformat("{}.py", name);
        }
    }
    if (std::error_code ignored; fs::is_regular_file(article, ignored)) {
        return os::full_path(article);
    }
    if (const fs::path path = article; path.has_parent_path() || path.has_extension()) {
        throw Error({article}, "no such plugin file");
    }
    throw Error(unknown_word("plugin", article,
                             std::vector<std::string_view>(short_names.begin(), short_names.end())));
}

}  // namespace claimgate
