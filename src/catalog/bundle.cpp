#include "catalog/bundle.hpp"

namespace claimgate {

std::string as_identifier(std::string_view text) {
    std::string name(text);
    for (char& c : name) {
        const bool is_alphanumeric =
            (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
        c = is_alphanumeric ? c : '_';
    }
    return name;
}

std::string path_below(const std::string& path, std::string_view name) {
    return path == "." ? std::string(name) : sformat("{}/{}", path, name);
}

fs::path Bundle::tree() const {
    fs::path top = folder;
    for (const fs::path& part : fs::path(path)) {
        top = part == "." ? top : top.parent_path();
    }
    return top;
}

fs::path Bundle::graph_file() const {
    return is_sweep() ? folder / template_file_name : folder / (stem + ".json");
}

fs::path Bundle::metadata_file() const {
    const fs::path own = folder / (stem + ".meta.json");
    return !files->has(own) && files->has(folder / "meta.json") ? folder / "meta.json" : own;
}

std::string Bundle::sidecar_name() const {
    return is_sweep() ? std::string(sweep_sidecar_name) : stem + std::string(sidecar_suffix);
}

std::string Bundle::sidecar_path() const {
    return path_below(path, sidecar_name());
}

std::string Bundle::key_of(std::string_view id) const {
    return id.empty() ? key : std::string(key).append("#").append(id);
}

std::string Bundle::test_name_of(std::string_view id) const {
    return suite + '.' + as_identifier(id.empty() ? stem : id);
}

}  // namespace claimgate
