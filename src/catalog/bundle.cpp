#include "catalog/bundle.hpp"

#include <algorithm>
#include <set>

#include "os/paths.hpp"

namespace claimgate {
namespace {

constexpr std::string_view sidecar_suffix = ".support.json";

std::string identifier(std::string_view text) {
    std::string name(text);
    for (char& c : name) {
        const bool is_alphanumeric =
            (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
        c = is_alphanumeric ? c : '_';
    }
    return name;
}

std::string below(const std::string& path, std::string_view name) {
    return path == "." ? std::string(name) : sformat("{}/{}", path, name);
}

struct Listing {
    std::set<std::string, std::less<>> json_files;
    std::set<std::string> folders;
};

class Walker {
public:
    Discovery found;

    void walk(const fs::path& folder, const std::string& path, bool inside_sweep) {
        const fs::path real = os::real_path(folder);
        if (std::ranges::find(ancestors_, real) != ancestors_.end()) {
            return;
        }
        ancestors_.push_back(real);
        const Listing listing = list(folder);
        const auto& files = listing.json_files;

        const bool is_sweep = files.contains(sweep_file_name) || files.contains(template_file_name);
        if (is_sweep || files.contains(sweep_sidecar_name)) {
            add(folder, path, "");
        }
        inside_sweep = inside_sweep || is_sweep;
        for (const std::string& stem : graph_stems(listing, inside_sweep)) {
            add(folder, path, stem);
        }
        for (const std::string& name : listing.folders) {
            walk(folder / name, below(path, name), inside_sweep);
        }
        ancestors_.pop_back();
    }

private:
    Listing list(const fs::path& folder) {
        Listing listing;
        for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
            const std::string name = entry.path().filename().string();
            std::error_code ignored;
            if (name.starts_with('.')) {
                continue;
            }
            if (entry.is_directory(ignored)) {
                listing.folders.insert(name);
            } else if (name.ends_with(".json")) {
                listing.json_files.insert(name);
            } else if (!entry.path().has_extension() && !entry.exists(ignored)) {
                found.warnings.push_back(sformat("{}: this link leads nowhere", entry.path().string()));
            }
        }
        return listing;
    }

    // Under a sweep, JSON files are its data, unless a sidecar of their own says otherwise.
    static std::set<std::string> graph_stems(const Listing& listing, bool inside_sweep) {
        std::set<std::string> stems;
        for (const std::string& name : listing.json_files) {
            const bool is_companion =
                name == sweep_sidecar_name || name == "meta.json" || name.ends_with(".meta.json");
            if (name.ends_with(sidecar_suffix)) {
                stems.insert(name.substr(0, name.size() - sidecar_suffix.size()));
            } else if (!inside_sweep && !is_companion) {
                stems.insert(name.substr(0, name.rfind('.')));
            }
        }
        return stems;
    }

    void add(const fs::path& folder, const std::string& path, const std::string& stem) {
        const bool at_top = path == ".";
        const bool named_after_folder = stem.empty() || (!at_top && folder.filename() == stem);
        found.bundles.push_back(
            {.folder = folder,
             .path = path,
             .stem = stem,
             .key = named_after_folder ? path : below(path, stem),
             .suite = identifier(at_top ? ancestors_.front().filename().string() : path)});
    }

    std::vector<fs::path> ancestors_;
};

}  // namespace

fs::path Bundle::graph_file() const {
    return is_sweep() ? folder / template_file_name : folder / (stem + ".json");
}

fs::path Bundle::metadata_file() const {
    const fs::path own = folder / (stem + ".meta.json");
    return !fs::exists(own) && fs::exists(folder / "meta.json") ? folder / "meta.json" : own;
}

std::string Bundle::sidecar_name() const {
    return is_sweep() ? std::string(sweep_sidecar_name) : stem + std::string(sidecar_suffix);
}

std::string Bundle::sidecar_path() const {
    return below(path, sidecar_name());
}

std::string Bundle::key_of(std::string_view id) const {
    return id.empty() ? key : std::string(key).append("#").append(id);
}

std::string Bundle::test_name_of(std::string_view id) const {
    return suite + '.' + identifier(id.empty() ? stem : id);
}

Discovery discover(const fs::path& tree) {
    if (std::error_code ignored; !fs::is_directory(tree, ignored)) {
        throw Error({tree.string()},
                    fs::exists(tree, ignored) ? "the tree must be a folder" : "no such folder");
    }
    Walker walker;
    try {
        walker.walk(tree, ".", false);
    } catch (const fs::filesystem_error& failure) {
        throw Error({failure.path1().string()}, "cannot list the folder: " + failure.code().message());
    }
    std::vector<Bundle>& bundles = walker.found.bundles;
    std::ranges::sort(bundles, {}, [](const Bundle& b) {
        return std::tuple(std::string_view(b.key), b.is_sweep(), std::string_view(b.path));
    });
    for (std::size_t i = 1; i < bundles.size(); ++i) {
        bundles[i].key_is_shared = bundles[i].key == bundles[i - 1].key && !bundles[i].is_sweep();
    }
    return std::move(walker.found);
}

}  // namespace claimgate
