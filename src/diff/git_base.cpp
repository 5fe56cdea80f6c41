#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "catalog/selection.hpp"
#include "diff/base.hpp"
#include "diff/git_revision.hpp"
#include "os/paths.hpp"

namespace claimgate {
namespace {

// With links resolved above it, but not the path itself, which the revision may link elsewhere.
fs::path as_named(const fs::path& path) {
    const fs::path full = (os::full_path(path) / "").parent_path();
    return os::real_path(full.parent_path()) / full.filename();
}

// The folder above a sidecar's tier, or else the sidecar's own.
fs::path tree_around(const fs::path& sidecar) {
    fs::path above;
    for (const fs::path& name : sidecar.parent_path()) {
        if (tiers.find(name.string())) {
            break;
        }
        above /= name;
    }
    return above;
}

// Nothing unless the file is a sidecar.
std::optional<fs::path> graph_beside(std::string_view file) {
    if (file.ends_with(sidecar_suffix)) {
        return sformat("{}.json", file.substr(0, file.size() - sidecar_suffix.size()));
    }
    fs::path path(file);
    return path.filename() == sweep_sidecar_name ? std::optional(path.replace_filename(template_file_name))
                                                 : std::nullopt;
}

class GitBase : public Base {
public:
    GitBase(const fs::path& top, const std::string& revision, const fs::path& tree)
        : top_(top), revision_(top, revision), tree_(os::real_path(tree)), then_(revision_path_of(tree)) {
        if (revision_.kind_of(then_) == FileSource::Kind::Folder) {
            found_ = discover(then_, revision_);
        }
        if (found_.bundles.empty()) {
            look_for_former_place();
        }
        found_.tree = then_;
    }

    const FileSource& files() const override { return revision_; }
    const Discovery& found() const override { return found_; }

    std::optional<fs::path> counterpart_of(const fs::path& on_disk) const override {
        const fs::path now = os::real_path(on_disk);
        if (is_inside(now, tree_)) {
            return (then_ / now.lexically_relative(tree_)).lexically_normal();
        }
        return is_inside(now, top_) ? std::optional(revision_path_of(on_disk)) : std::nullopt;
    }

    bool is_same(const fs::path& own, const fs::path& on_disk) const override {
        return revision_.is_same(own, on_disk);
    }

    bool is_ignored(const fs::path& on_disk) const override { return ignored_.contains(on_disk); }

private:
    fs::path revision_path_of(const fs::path& on_disk) const {
        const fs::path named = as_named(on_disk);
        return is_inside(named, top_) && revision_.has(named) ? named : os::real_path(on_disk);
    }

    // The tree is new at this path. If claimed bundles have gone from elsewhere, it is taken to have been
    // renamed.
    void look_for_former_place() {
        std::vector<fs::path> gone;
        for (const std::string_view path : revision_.file_paths()) {
            const bool is_hidden = path.starts_with('.') || path.find("/.") != std::string_view::npos;
            if (const auto graph = graph_beside(path);
                graph && !is_hidden && !disk().has(top_ / path) && !disk().has(top_ / *graph)) {
                gone.emplace_back(path);
            }
        }
        if (gone.empty()) {
            return;
        }
        then_ = (top_ / former_place_of(gone) / "").parent_path();
        found_ = discover(then_, revision_);
        // What is still in that folder belongs to some other tree.
        std::erase_if(found_.bundles, [&](const Bundle& bundle) {
            return disk().has(bundle.sidecar_file()) && !is_inside(bundle.folder, tree_);
        });
    }

    // The folder from which most of these sidecars came here. Failing that, one that held them all.
    fs::path former_place_of(const std::vector<fs::path>& gone) const {
        std::map<fs::path, std::uint64_t> votes;
        fs::path common = tree_around(gone.front());
        for (const fs::path& sidecar : gone) {
            for (fs::path place = sidecar; !place.empty();) {
                place = place.parent_path();
                if (disk().has(tree_ / (place.empty() ? sidecar : sidecar.lexically_relative(place)))) {
                    ++votes[place];
                }
            }
            while (!common.empty() && !is_inside(sidecar, common)) {
                common = common.parent_path();
            }
        }
        return votes.empty()
                   ? common
                   : std::ranges::max_element(votes, {}, &decltype(votes)::value_type::second)->first;
    }

    fs::path top_;
    GitRevision revision_;
    fs::path tree_;
    fs::path then_;
    Discovery found_;
    IgnoredFiles ignored_{top_};
};

}  // namespace

std::unique_ptr<Base> git_base(const std::string& revision, const fs::path& tree) {
    const auto top = checkout_around(os::real_path(tree));
    if (!top) {
        throw Error(
            sformat("\"{}\" is not a folder, and {} is not in a git checkout", revision, tree.string()));
    }
    return std::make_unique<GitBase>(*top, revision, tree);
}

}  // namespace claimgate
