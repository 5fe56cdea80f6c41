#include "project/accepted_failures.hpp"

#include <algorithm>
#include <ranges>

#include "config/manifest.hpp"
#include "gate/configuration.hpp"
#include "report/progress.hpp"

namespace claimgate::project {
namespace {

constexpr std::string_view entry_heading =
    "[[expected_failures]] # Written by `claimgate sync --accept-failures`.";

// How one case fails on one engine.
struct Failure {
    std::set<std::string_view> outcomes;
    Passes passes;
    bool is_outside_passes = false;
    std::string known_bug;

    // Says whether that is news.
    bool add(const Record& record) {
        const Failure was = *this;
        outcomes.insert(info(record.outcome).id);
        if (record.checks.failed_pass) {
            passes.insert(*record.checks.failed_pass);
        } else {
            is_outside_passes = true;
        }
        for (const std::string_view line : split(record.reason, '\n')) {
            known_bug = line.starts_with("this resembles") ? "T" + std::string(line.substr(1)) : known_bug;
        }
        return was != *this;
    }

    bool operator==(const Failure&) const = default;
};

std::string toml_list(const auto& words) {
    std::vector<std::string> quoted;
    std::ranges::transform(words, std::back_inserter(quoted), toml_string);
    return sformat("[{}]", join(quoted, ", "));
}

// "1.24.*" of "1.24.2".
std::string with_any_patch(const std::string& version) {
    const std::vector<std::string_view> parts = split(version, '.');
    return parts.size() > 2 ? sformat("{}.{}.*", parts[0], parts[1]) : version;
}

// All of an entry but its filters.
std::string head_of_entry(const Failure& failure, const Engine& engine, const std::string& reason) {
    std::string text = sformat("\n{}\n", entry_heading);
    text += failure.known_bug.empty() ? "" : sformat("# {}.\n", printable(failure.known_bug));
    text += sformat("reason = {}\noutcomes = {}\n", toml_string(reason), toml_list(failure.outcomes));
    text += failure.is_outside_passes
                ? ""
                : sformat("passes = {}\n", toml_list(pass_names.of_all(failure.passes)));
    text += sformat("archs = [{}]\n", toml_string(engine.target.arch));
    return text + (engine.info.version.empty()
                       ? ""
                       : sformat("versions = [{}]\n", toml_string(with_any_patch(engine.info.version))));
}

// One engine's file, which is written anew from its first text whenever more failures are known.
struct AcceptingFile {
    fs::path path;
    std::string first_text;
    std::map<std::string, Failure> by_test_name;

    AcceptingFile(const fs::path& tree, const std::string& engine) {
        const fs::path folder = tree / config_folder_name;
        create_folder(folder);
        path = EngineConfig::file_for(folder, engine)
                   .value_or(folder / EngineConfig::file_names_for(engine).front());
        first_text = fs::exists(path) ? read_text(path) : "[meta]\nversion = 1\n";
        first_text += first_text.ends_with('\n') ? "" : "\n";
    }

    void write(const Engine& engine, const std::string& reason) const {
        std::map<std::string, std::string> filters_by_head;
        for (const auto& [test_name, failure] : by_test_name) {
            filters_by_head[head_of_entry(failure, engine, reason)] +=
                sformat("  {},\n", toml_string(test_name));
        }
        std::string added;
        for (const auto& [head, filters] : filters_by_head) {
            added += sformat("{}filters = [\n{}]\n", head, filters);
        }
        const bool has_crlf = first_text.find("\r\n") != std::string::npos;
        replace_file(path, first_text + join(split(added, '\n'), has_crlf ? "\r\n" : "\n"));
    }
};

bool can_be_accepted(const Record& record) {
    return is_fault_of_engine(record.outcome) && (record.fails || record.outcome == Outcome::SupportUnknown);
}

}  // namespace

void accept_failures(const fs::path& tree, const Fleet& fleet, GateOptions options, const std::string& reason,
                     const Console& console) {
    const Discovery bundles = discover(tree);
    options.verification.names_causes = false;
    std::map<std::string, AcceptingFile> files;
    std::set<std::string> to_run_again;
    const auto on_record = [&](const Record& record) {
        if (can_be_accepted(record) && files.try_emplace(record.engine, tree, record.engine)
                                           .first->second.by_test_name[record.test_name]
                                           .add(record)) {
            to_run_again.insert(record.test_name);
        }
    };
    // A case stops at its first wrong pass. Once that is expected, a later one may fail too.
    for (bool has_news = true; has_news;) {
        options.configs = load_configs(fleet, tree);
        Progress progress(stderr);
        run_gate(bundles, fleet, options,
                 {on_record, [&](double done) { progress.show(done, "finding the failures"); }});
        for (const Engine& engine : fleet.engines()) {
            if (files.contains(engine.info.name)) {
                files.at(engine.info.name).write(engine, reason);
            }
        }
        has_news = !to_run_again.empty();
        options.selection.filter = NameFilter(join(std::exchange(to_run_again, {}), ":"));
    }
    for (const auto& [engine, file] : files) {
        console.safe_lines(sformat("Accepted {} of {}, in {}.", counted(file.by_test_name.size(), "failure"),
                                   engine, file.path.string()));
    }
}

void forget_accepted_failures(const fs::path& tree, const std::vector<importing::Imported::Pruned>& cases) {
    std::set<std::string, std::less<>> gone;
    for (const importing::Imported::Pruned& each : cases) {
        gone.insert(toml_string(each.test_name) + ',');
    }
    for (const fs::path& file :
         gone.empty() ? std::vector<fs::path>() : config_files_in(tree / config_folder_name)) {
        const std::string text = read_text(file);
        std::vector<std::string_view> kept;
        std::optional<std::size_t> start;  // Of the entry that is being read, if it is one of ours.
        for (const std::string_view line : split(text, '\n')) {
            if (trim(line).starts_with('[')) {
                const std::size_t blank_lines = !kept.empty() && trim(kept.back()).empty() ? 1 : 0;
                start = trim(line) == entry_heading ? std::optional(kept.size() - blank_lines) : std::nullopt;
            }
            if (start && trim(line) == "]" && trim(kept.back()) == "filters = [") {
                kept.resize(*std::exchange(start, std::nullopt));
            } else if (!start || !gone.contains(trim(line))) {
                kept.push_back(line);
            }
        }
        if (const std::string rest = join(kept, "\n"); rest != text) {
            replace_file(file, rest);
        }
    }
}

}  // namespace claimgate::project
