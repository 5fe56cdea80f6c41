#include "diff/manifest_diff.hpp"

#include "config/manifest.hpp"

namespace claimgate {
namespace {

// One thing that a manifest says.
struct Term {
    bool weakens_if_added = false;
    bool weakens_if_removed = false;
    std::string plugin;  // The one that it is a setting of, if any.
};
using Terms = std::map<std::string, Term>;

Terms terms_of(const std::optional<Manifest>& manifest) {
    Terms terms;
    if (!manifest) {
        return terms;
    }
    const auto as_written = [&](const fs::path& path) {
        return (manifest->folder().empty() ? path : path.lexically_relative(manifest->folder()))
            .generic_string();
    };
    terms["the tree " + as_written(manifest->tree)] = {.weakens_if_removed = true};
    for (const Manifest::Model& model : manifest->models) {
        terms["the model " + model.name] = {.weakens_if_removed = true};
    }
    for (const Manifest::Unchecked& entry : manifest->unchecked) {
        terms[sformat("leaving the op {} unchecked", entry.op)] = {.weakens_if_added = true};
    }
    for (const auto& [plugin, article, place, setup] : manifest->engines) {
        // A new member stops this line from compiling, until someone decides how it bears on the contract.
        const auto& [options, arch_family, engines, library, targets, folder] = setup;
        terms["the plugin " + plugin] = {.weakens_if_removed = true};
        // A claim under other settings is a claim on other kernels.
        for (const std::string& option : options) {
            terms[sformat("the option {} of {}", option, plugin)] = {true, true, plugin};
        }
        if (library) {
            terms[sformat("the library {} of {}", as_written(*library), plugin)] = {true, true, plugin};
        }
        for (const std::string& target : targets) {
            terms[sformat("the target {} of {}", fs::path(target).filename().string(), plugin)] = {
                false, true, plugin};
        }
        if (!targets.empty()) {
            terms["describing the devices of " + plugin] = {true, false, plugin};
        }
        if (!arch_family.empty()) {
            terms[sformat("the family {} of {}", arch_family, plugin)] = {true, true, plugin};
        }
        if (!engines.empty()) {
            terms[sformat("running only {} of {}", join(engines, ", "), plugin)] = {true, false, plugin};
        }
    }
    return terms;
}

std::optional<Manifest> manifest_in(const Base& base, const std::optional<Manifest>& now) {
    const std::optional<fs::path> then = now ? base.counterpart_of(now->file) : std::nullopt;
    if (then && base.files().has(*then)) {
        return Manifest(*then, base.files());
    }
    return Manifest::of_tree(base.found().tree, base.files());
}

}  // namespace

std::vector<Change> manifest_changes(const Base& base, const fs::path& tree) {
    const std::string subject(manifest_file_name);
    const std::optional<Manifest> now = Manifest::of_tree(tree);
    std::optional<Manifest> before;
    std::vector<Change> changes;
    try {
        before = manifest_in(base, now);
    } catch (const Error& error) {
        changes.push_back({ChangeKind::Unknown, subject, "", error.what()});
    }
    const Terms old_terms = terms_of(before);
    const Terms terms = terms_of(now);
    const auto add = [&](bool weakens, std::string detail) {
        const bool had_contract = before || !base.found().bundles.empty();
        changes.push_back({weakens && had_contract ? ChangeKind::Reconfigured : ChangeKind::Configured,
                           subject, "", std::move(detail)});
    };
    for (const auto& [what, term] : old_terms) {
        if (!terms.contains(what)) {
            add(term.weakens_if_removed, "removed " + what);
        }
    }
    for (const auto& [what, term] : terms) {
        const bool is_of_a_new_plugin =
            before && !term.plugin.empty() && !old_terms.contains("the plugin " + term.plugin);
        if (!old_terms.contains(what)) {
            add(term.weakens_if_added && !is_of_a_new_plugin, "added " + what);
        }
    }
    return changes;
}

}  // namespace claimgate
