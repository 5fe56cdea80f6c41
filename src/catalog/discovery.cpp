#include "catalog/discovery.hpp"

#include <algorithm>
#include <set>

#include "catalog/misnamed_sidecar.hpp"

namespace claimgate {
namespace {

struct Listing {
    FileNames files;
    FileNames folders;

    // Golden files are NAME.tensor1.bin beside a graph, and tensor1.bin in or below a sweep's folder.
    bool may_have_golden_files_of(const std::string& stem) const {
        const std::string start = stem.empty() ? "tensor" : stem + ".tensor";
        const auto first = files.lower_bound(start);
        return (first != files.end() && first->starts_with(start)) || (stem.empty() && !folders.empty());
    }
};

class Walker {
public:
    Discovery found;

    explicit Walker(const FileSource& files) : files_(files) {}

    void walk(const fs::path& folder, const std::string& path, bool inside_sweep) {
        const fs::path real = files_.real_path(folder);
        if (std::ranges::find(ancestors_, real) != ancestors_.end()) {
            return;
        }
        ancestors_.push_back(real);
        const Listing listing = list(folder);
        const FileNames& names = listing.files;

        const bool is_sweep = names.contains(sweep_file_name) || names.contains(template_file_name);
        if (is_sweep || names.contains(sweep_sidecar_name)) {
            add(folder, path, "", listing);
        }
        inside_sweep = inside_sweep || is_sweep;
        for (const std::string& stem : graph_stems(names, inside_sweep)) {
            add(folder, path, stem, listing);
        }
        std::ranges::move(misnamed_sidecars(folder, names, is_sweep, files_),
                          std::back_inserter(found.warnings));
        for (const std::string& name : listing.folders) {
            if (!name.starts_with('.')) {
                walk(folder / name, path_below(path, name), inside_sweep);
            }
        }
        ancestors_.pop_back();
    }

private:
    Listing list(const fs::path& folder) {
        Listing listing;
        for (auto& [name, kind] : files_.list(folder)) {
            // A JSON file fails when it is read, and golden data may just not have been pulled.
            if (kind == FileSource::Kind::DeadLink && !name.starts_with('.') && !name.ends_with(".json") &&
                !name.ends_with(".bin")) {
                found.warnings.emplace_back(Place{(folder / name).string()}, "this link leads nowhere");
            }
            (kind == FileSource::Kind::Folder ? listing.folders : listing.files).insert(std::move(name));
        }
        return listing;
    }

    // Under a sweep, JSON files are its data, unless a sidecar of their own says otherwise.
    static std::set<std::string> graph_stems(const FileNames& names, bool inside_sweep) {
        std::set<std::string> stems;
        for (const std::string& name : names) {
            if (name.starts_with('.') || !name.ends_with(".json")) {
                continue;
            }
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

    void add(const fs::path& folder, const std::string& path, const std::string& stem,
             const Listing& listing) {
        const bool at_top = path == ".";
        const bool named_after_folder = stem.empty() || (!at_top && folder.filename() == stem);
        found.bundles.push_back(
            {.folder = folder,
             .path = path,
             .stem = stem,
             .key = named_after_folder ? path : path_below(path, stem),
             .suite = as_identifier(at_top ? ancestors_.front().filename().string() : path),
             .may_have_golden_files = listing.may_have_golden_files_of(stem),
             .files = &files_,
             .models = found.models});
    }

    const FileSource& files_;
    std::vector<fs::path> ancestors_;
};

}  // namespace

Discovery discover(const fs::path& tree, const FileSource& files) {
    if (const FileSource::Kind kind = files.kind_of(tree); kind != FileSource::Kind::Folder) {
        throw Error({tree.string()},
                    kind == FileSource::Kind::File ? "the tree must be a folder" : "no such folder");
    }
    Walker walker(files);
    walker.found.tree = tree;
    walker.found.models = std::make_shared<Models>(read_models(tree, files, walker.found.warnings));
    walker.walk(tree, ".", false);
    std::vector<Bundle>& bundles = walker.found.bundles;
    std::ranges::sort(bundles, {}, [](const Bundle& b) {
        return std::tuple(std::string_view(b.key), b.is_sweep(), std::string_view(b.path));
    });
    for (std::size_t i = 1; i < bundles.size(); ++i) {
        bundles[i].key_is_shared = bundles[i].key == bundles[i - 1].key && !bundles[i].is_sweep();
    }
    std::ranges::sort(walker.found.warnings, {},
                      [](const Error& warning) { return std::string_view(warning.what()); });
    return std::move(walker.found);
}

std::vector<fs::path> config_files_in(const fs::path& folder, const FileSource& files) {
    std::vector<fs::path> found;
    if (files.kind_of(folder) == FileSource::Kind::Folder) {
        for (const auto& [name, kind] : files.list(folder)) {
            if (name.ends_with(".toml") && !name.starts_with('.')) {
                found.push_back(folder / name);
            }
        }
    }
    std::ranges::sort(found);
    return found;
}

}  // namespace claimgate
