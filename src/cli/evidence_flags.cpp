#include "cli/evidence_flags.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/repeat_command.hpp"
#include "cli/verification_flags.hpp"

namespace claimgate::cli {

using evidence::SubjectKind;

void EvidenceFlags::declare_backends(Flags& flags) {
    flags
        .values("--backend", "NAME", options_.backends,
                "cpu, or an engine's name; for vmaf: cpu, cuda, sycl, hip or metal; repeats")
        .required();
}

void EvidenceFlags::declare(Flags& flags) {
    flags.choice("--subject", evidence::subject_kinds, options_.subject, "What to test (default engines)");
    flags.values("--redact", "TEXT", options_.also_hidden, "Also keep this out of the results; repeats");
    flags.values("--reveal", "NAME", options_.revealed, "Do not redact this user or host name; repeats");

    flags.heading("Engines (--device-index and --timeout serve vmaf too, where the default is 30 s)");
    declare_plugins(flags, options_.fleet);
    flags.value("--tree,--golden-data-dir", "TREE", options_.tree,
                "Also run this tree, for its maintainer to harvest");
    declare_selection(flags, options_.selection);
    declare_tolerances(flags, options_.verification);
    declare_sdpa_meaning(flags, options_.verification);

    flags.heading("vmaf");
    flags.value("--vmaf-bin", "FILE", options_.vmaf_binary, "The program to test");
    flags.value("--build-dir", "FOLDER", options_.build_folder, "The build to look for it in first");
}

evidence::Options EvidenceFlags::get() const {
    evidence::Options options = options_;
    const FleetOptions& fleet = options.fleet;
    if (options.subject == SubjectKind::Engines && (options.vmaf_binary || options.build_folder)) {
        throw Error("--vmaf-bin and --build-dir need --subject vmaf");
    }
    if (options.subject == SubjectKind::Vmaf && (options.tree || fleet.config || fleet.engine_log ||
                                                 !fleet.articles.empty() || !fleet.libraries.empty())) {
        throw Error("plugins and trees are for --subject engines, not vmaf");
    }
    if (fleet.engine_log && std::ssize(options.backends) - std::ranges::count(options.backends, "cpu") > 1) {
        throw Error("--engine-log holds one engine's output, so give one --backend");
    }
    if (options.tree) {
        follow_manifest(options.fleet, options.tree);
    }
    options.device_index = fleet.device_index;
    options.timeout_seconds = fleet.timeout_seconds > 0 ? std::optional(fleet.timeout_seconds) : std::nullopt;
    return options;
}

std::vector<std::string> EvidenceFlags::bundle_command(const std::vector<std::string>& backends) const {
    std::vector<std::string> words{program_name(), "evidence", "bundle"};
    const auto add = [&](const char* flag, const auto& values) {
        for (const auto& value : values) {
            words.insert(words.end(), {flag, fs::path(value).string()});
        }
    };
    const auto given = [](const std::optional<fs::path>& path) {
        return std::span(path ? &*path : nullptr, path ? 1 : 0);
    };
    if (options_.subject != SubjectKind::Engines) {
        add("--subject", std::array{evidence::subject_kinds[options_.subject]});
    }
    add("--backend", backends.empty() ? std::vector{std::string(evidence::cpu_backend)} : backends);
    add("--tree", given(options_.tree));
    add("--vmaf-bin", given(options_.vmaf_binary));
    add("--build-dir", given(options_.build_folder));
    add("--redact", options_.also_hidden);
    add("--reveal", options_.revealed);
    if (const auto& tier = options_.selection.tier) {
        add("--tier", std::array{tiers[*tier]});
    }
    if (!options_.selection.model.empty()) {
        add("--model", std::array{options_.selection.model});
    }
    if (const std::string& filter = options_.selection.filter.text(); !filter.empty()) {
        words.push_back("--filter=" + filter);
    }
    std::ranges::move(arguments_for(options_.fleet, EvidenceFlags().options_.fleet),
                      std::back_inserter(words));
    std::ranges::move(claimgate::arguments_for(options_.verification), std::back_inserter(words));
    return words;
}

}  // namespace claimgate::cli
