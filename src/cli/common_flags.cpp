#include "cli/common_flags.hpp"

#include "cli/upstream_flags.hpp"
#include "host/plugin_files.hpp"
#include "host/targets.hpp"
#include "os/system.hpp"

namespace claimgate::cli {
namespace {

fs::path junit_path(const std::string& word) {
    if (word != "xml" && !word.starts_with("xml:")) {
        throw Error("the form is xml:FILE; for JSON, use --results FILE");
    }
    const fs::path path = word.substr(std::min<std::size_t>(word.size(), 4));
    return path.has_filename() ? path : path / "claimgate.xml";
}

void add_floor(GuardOptions& options, const std::string& word) {
    const std::vector<std::string_view> parts = split(word, '=');
    if (parts.size() != 2 || parse_integer(parts[1]).value_or(-1) < 0) {
        throw Error(sformat("\"{}\" is not TIER=N", word));
    }
    const auto tier = tiers.find(parts[0]);
    if (!tier) {
        throw Error(tiers.unknown(parts[0]));
    }
    options.min_cases[*tier] = *parse_integer(parts[1]);
}

std::optional<std::int64_t> number_in(const char* variable) {
    const auto text = os::environment_variable(variable);
    const auto number = text ? parse_integer(*text) : std::nullopt;
    if (text && (!number || *number < 0 || *number > 1'000'000'000)) {
        throw Error(sformat("{}: \"{}\" is not a whole number of 0 or more", variable, *text));
    }
    return number;
}

Shard checked(Shard shard, std::string_view source) {
    if (shard.number < 1 || shard.number > shard.count) {
        throw Error(sformat("{}: there is no shard {}; they count from 1", source, shard.describe()));
    }
    return shard;
}

std::optional<Shard> googletest_shard() {
    const auto count = number_in("GTEST_TOTAL_SHARDS");
    const auto index = number_in("GTEST_SHARD_INDEX");
    if (count.has_value() != index.has_value() || (count && *index >= *count)) {
        throw Error("GTEST_SHARD_INDEX must be set with GTEST_TOTAL_SHARDS, and be less than it");
    }
    return count ? std::optional(Shard{*index + 1, *count}) : std::nullopt;
}

Shard scheduler_shard() {
    if (const auto task = number_in("SLURM_ARRAY_TASK_ID")) {
        const std::int64_t first = number_in("SLURM_ARRAY_TASK_MIN").value_or(0);
        const std::int64_t step = std::max<std::int64_t>(number_in("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
        const std::int64_t count = number_in("SLURM_ARRAY_TASK_COUNT").value_or(0);
        if (const auto last = number_in("SLURM_ARRAY_TASK_MAX");
            last && *last != first + (count - 1) * step) {
            throw Error("--shard auto: the Slurm array has gaps; give a plain range such as --array=0-7");
        }
        return checked({(*task - first) / step + 1, count}, "the Slurm array");
    }
    // GitLab sets only the total in a job that is not parallel.
    if (const auto count = number_in("CI_NODE_TOTAL")) {
        return checked({number_in("CI_NODE_INDEX").value_or(*count == 1 ? 1 : 0), *count}, "CI_NODE_INDEX");
    }
    if (const auto shard = googletest_shard()) {
        return *shard;
    }
    throw Error("--shard auto: this is neither a Slurm array task nor a parallel GitLab job");
}

}  // namespace

void TreeArgument::declare(Flags& flags) {
    flags.value("tree", "TREE", positional_, "The folder of bundles (default: the manifest's)");
    flags.value("--golden-data-dir", "TREE", flag_, "").hidden();
}

std::optional<fs::path> TreeArgument::from_environment() {
    return os::environment_variable(upstream_tree_variable);
}

fs::path TreeArgument::get() const {
    if (positional_ && flag_ && *positional_ != *flag_) {
        throw Error(sformat("two trees were given: {} and {}", positional_->string(), flag_->string()));
    }
    if (!is_given()) {
        const std::optional<Manifest> manifest = Manifest::of_current_folder();
        if (!manifest) {
            throw Error(
                "no tree was given: name a folder of bundles, or make a project with `claimgate init`");
        }
        if (!fs::exists(manifest->tree)) {
            throw Error({manifest->tree.string()}, "no such folder; `claimgate sync --claim` makes it");
        }
        return manifest->tree;
    }
    return positional_ ? *positional_ : (flag_ ? *flag_ : *from_environment());
}

void follow_manifest(FleetOptions& options, const std::optional<fs::path>& tree) {
    const std::optional<Manifest> manifest = tree ? Manifest::of_tree(*tree) : Manifest::of_current_folder();
    if (!manifest) {
        return;
    }
    const bool names_plugins = !options.articles.empty();
    for (const Manifest::Engine& engine : manifest->engines) {
        try {
            find_plugin(engine.article);
            for (const std::string& target : engine.setup.targets) {
                description_of(target);
            }
        } catch (const Error& error) {
            throw Error(engine.place, error.what());
        }
        options.setups[engine.article] = engine.setup;
        if (!names_plugins) {
            options.articles.push_back(engine.article);
        }
    }
}

void declare_sizes(Flags& flags, Sizes& sizes) {
    flags.call_each(
        "--dim", "NAME=N,...", "The extents of a symbolic dimension, or a formula such as past+seq; repeats",
        [&](const std::string& word) {
            const std::size_t equals = word.rfind('=');
            if (equals == 0 || equals == std::string::npos) {
                throw Error(sformat(
                    "\"{}\" must be a name, = and whole numbers, such as batch=8 or batch=1,2,8", word));
            }
            Sizes::Dimension& dimension = sizes.dimensions[word.substr(0, equals)];
            dimension.place = {"--dim " + word};
            for (const std::string_view value : split(std::string_view(word).substr(equals + 1), ',')) {
                dimension.values.emplace_back(value);
            }
        });
}

void declare_selection(Flags& flags, Selection& selection) {
    flags.value("--model", "NAME", selection.model,
                "Only the cases of this model or program of the manifest");
    flags.call("--filter", "GLOBS", "Test names to run: A:B-C:D takes A and B, less C and D",
               [&](const std::string& word) { selection.filter = NameFilter(word); });
    flags.choice("--tier", tiers, selection.tier, "Only this top folder and those before it");
}

void declare_plugins(Flags& flags, FleetOptions& options) {
    flags.values("--plugin", "PLUGIN", options.articles,
                 "A plugin's library, Python file or short name; repeats");
    flags.values("--engine-library", "PATH", options.libraries,
                 "Your build of the library that a plugin wraps; repeats");
    flags
        .value("--python", "PATH", options.python,
               "The interpreter of Python engines, and with the onnx package (default: python3)")
        .environment("CLAIMGATE_PYTHON");
    flags.call_each("--engine-option", "[PLUGIN:]KEY=VALUE",
                    "A setting of the library that a plugin wraps; repeats", [&](const std::string& word) {
                        if (word.find('=') == std::string::npos || word.starts_with('=')) {
                            throw Error(sformat("\"{}\" is not KEY=VALUE", word));
                        }
                        options.engine_options.push_back(word);
                    });
    flags.values("--target", "ARCH|FILE", options.targets,
                 "Ask about this GPU, which need not be here; repeats");
    flags.call("--arch-family", join(cpu_families, "|"), "Use one set of claims for every CPU of this family",
               [&](const std::string& word) {
                   if (!is_cpu_family(word)) {
                       throw Error(unknown_word("family", word, cpu_families));
                   }
                   options.arch_family = word;
               });
    flags.value("--config", "PATH", options.config,
                "An engine's TOML file, or a folder of ENGINE.toml (default: TREE/.claimgate)");
    flags.value("--device-index", "N", options.device_index, "The device that engines use (default 0)");
    flags.call("--engine-threads", "N", "The threads of each worker (default 1)",
               [&](const std::string& word) {
                   assign(options.threads, word);
                   options.threads = std::max(options.threads, 1);
               });
    flags.call(
        "--timeout", "SECONDS",
        sformat("The limit for one step of one case (default {})",
                options.timeout_seconds > 0 ? options.timeout_seconds : FleetOptions().timeout_seconds),
        [&](const std::string& word) {
            assign(options.timeout_seconds, word);
            options.timeout_seconds = std::min(options.timeout_seconds, 1e9);
        });
    flags.value("--engine-log", "FILE", options.engine_log, "Keep all that the engines print");
}

void declare_guards(Flags& flags, GuardOptions& options) {
    flags.toggle("--strict", options.strict,
                 "For CI: also fail on a claim that did not hold, and on a warning about the tree");
    flags.toggle("--require-claims", options.require_claims, "Fail if no claim was checked");
    flags.values("--require-engine", "NAME[@ARCH]", options.required_engines,
                 "Fail unless a claim of this engine held; repeats");
    flags.call_each("--min-cases", "TIER=N", "Fail if the tier has fewer cases; repeats",
                    [&](const std::string& word) { add_floor(options, word); });
}

void OutputFlags::declare(Flags& flags) {
    flags.value("--results", "FILE", results, "Write every result as JSON Lines");
    flags.call("--gtest_output", "", "", [&](const std::string& word) { junit = junit_path(word); }).hidden();
    flags.value("--junit", "FILE", junit, "Write JUnit XML");
    flags.value("--emit-support-observations", "FILE", observations, "Append observations, and print them");
    flags.value("--commit", "SHA", provenance.commit, "For observations (default: from CI variables)");
    flags.value("--run-id", "ID", provenance.run_id, "For observations (default: from CI variables)");
    flags.value("--rocm-version", "VERSION", provenance.rocm_version,
                "For observations (default: from the plugin)");
    flags.call("--color", "yes|no|auto", "Use colour", [&](const std::string& word) {
        if (word != "yes" && word != "no" && word != "auto") {
            throw Error("expected yes, no or auto");
        }
        colour = word == "auto" ? std::nullopt : std::optional(word == "yes");
    });
}

void ShardArgument::declare(Flags& flags) {
    flags.value("--shard", "I/N|auto", text_, "One part of the cases, from 1; auto asks Slurm or GitLab");
}

Shard ShardArgument::get() const {
    if (!text_) {
        return googletest_shard().value_or(Shard{});
    }
    if (*text_ == "auto") {
        return scheduler_shard();
    }
    const std::vector<std::string_view> parts = split(*text_, '/');
    if (parts.size() != 2 || !parse_integer(parts[0]) || !parse_integer(parts[1])) {
        throw Error(sformat("--shard: \"{}\" is not I/N or auto", *text_));
    }
    return checked({*parse_integer(parts[0]), *parse_integer(parts[1])}, "--shard");
}

}  // namespace claimgate::cli
