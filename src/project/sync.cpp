#include "project/sync.hpp"

#include <algorithm>
#include <ranges>

#include "catalog/model_changes.hpp"
#include "import/summary.hpp"
#include "project/accepted_failures.hpp"
#include "project/model_reader.hpp"

namespace claimgate::project {
namespace {

// They are most of a pull request's lines, and `claimgate diff` says what they mean.
constexpr std::string_view git_attributes =
    R"(# GitHub folds these in a pull request. `claimgate diff` shows what changed in them.
sweep.json linguist-generated
graph.template.json linguist-generated
.claimgate/models/*.json linguist-generated
)";

std::vector<const Manifest::Model*> chosen_models(const Manifest& manifest, const std::string& name) {
    std::vector<const Manifest::Model*> chosen;
    std::vector<std::string_view> names;
    for (const Manifest::Model& model : manifest.models) {
        if (names.emplace_back(model.name) == name || name.empty()) {
            chosen.push_back(&model);
        }
    }
    if (chosen.empty()) {
        throw manifest.models.empty()
            ? Error({manifest.file.string()}, "there is no [[model]] and no [[program]]")
            : Error("--model: " + unknown_word("model", name, names));
    }
    return chosen;
}

std::set<std::string> prunable_keys(const Models& before, const Models& untouched) {
    std::set<std::string> keys;
    for (const ModelIndex& index : std::views::values(before)) {
        for (const std::string& key : std::views::keys(index.cases)) {
            if (uses_of(untouched, key).empty()) {
                keys.insert(key);
            }
        }
    }
    return keys;
}

void write_indexes(const fs::path& tree, const Models& before, const Models& now) {
    for (const std::string& name : std::views::keys(before)) {
        if (!now.contains(name)) {
            fs::remove(model_index_file(tree, name));
        }
    }
    for (const auto& [name, index] : now) {
        if (!before.contains(name) || before.at(name) != index) {
            create_folder(model_index_file(tree, name).parent_path());
            replace_file(model_index_file(tree, name), index.text());
        }
    }
    if (before.empty() && !fs::exists(tree / ".gitattributes")) {
        replace_file(tree / ".gitattributes", git_attributes);
    }
}

void count_unchecked_ops(const Manifest& manifest, const Models& models, const Console& console,
                         Synced& synced) {
    std::set<const Manifest::Unchecked*> used;
    for (const auto& [name, index] : models) {
        for (const auto& [op, count] : index.left_out) {
            const auto entry = std::ranges::find_if(manifest.unchecked, [&](const Manifest::Unchecked& each) {
                return glob_matches(each.op, op);
            });
            if (entry == manifest.unchecked.end()) {
                synced.unexcused.push_back(op);
                continue;
            }
            used.insert(&*entry);
            synced.excused += count;
            console.safe_lines(sformat("{}: {} stays unchecked, in {}: {}", name, op, counted(count, "node"),
                                       entry->reason));
        }
    }
    for (const Manifest::Unchecked& entry : manifest.unchecked) {
        if (!used.contains(&entry)) {
            console.safe_lines(
                sformat("{}: no op that lacks a case is named \"{}\"", entry.place.describe(), entry.op),
                console.styled(Style::Yellow, "warning: "));
        }
    }
}

void print_pruned(const Console& console, const importing::Imported& imported, bool only_checks) {
    std::uint64_t claims = 0;
    for (const importing::Imported::Pruned& each : imported.pruned) {
        claims += each.claims;
    }
    if (!imported.pruned.empty()) {
        console.line(console.styled(
            Style::Bold,
            sformat("{} {} that no model has any more, with {}.", only_checks ? "Would prune" : "Pruned",
                    counted(imported.pruned.size(), "case"), counted(claims, "claim"))));
    }
}

}  // namespace

Synced sync_tree(const Manifest& manifest, const SyncOptions& options, const Console& console) {
    const std::vector<const Manifest::Model*> chosen = chosen_models(manifest, options.model);
    std::vector<Error> warnings;
    const Models before = read_models(manifest.tree, disk(), warnings);
    Models now = options.model.empty() ? Models() : before;
    now.erase(options.model);

    const std::vector<importing::Input> inputs = read_all(manifest, chosen, options.python);
    const importing::Destination destination{.tree = manifest.tree,
                                             .only_checks = options.only_checks,
                                             .generator = "claimgate sync",
                                             .prunable = prunable_keys(before, now)};
    const importing::Imported imported = importing::add_to_tree(inputs, destination);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
        now[chosen[i]->name] = index_of(*chosen[i], inputs[i].findings, imported);
    }
    if (!options.only_checks) {
        write_indexes(manifest.tree, before, now);
        forget_accepted_failures(manifest.tree, imported.pruned);
    }

    for (const std::string& warning : imported.warnings) {
        console.safe_lines(warning, console.styled(Style::Yellow, "warning: "), "  ");
    }
    importing::print_summary(console, inputs, imported, destination);
    print_pruned(console, imported, options.only_checks);
    for (const std::string& line :
         before.empty() ? std::vector<std::string>() : describe_changes(before, now)) {
        console.safe_lines(line);
    }
    Synced synced{.is_changed = imported.new_case_count() > 0 || !imported.pruned.empty() || before != now};
    count_unchecked_ops(manifest, now, console, synced);
    return synced;
}

}  // namespace claimgate::project
