#include "diff/relaxations.hpp"

#include <algorithm>

#include "diff/config_diff.hpp"
#include "diff/json_difference.hpp"
#include "verify/case_data.hpp"

namespace claimgate {
namespace {

using Phrases = std::vector<std::string>;

std::string describe_tolerance(const numerics::Tolerance& tolerance) {
    if (tolerance.rule == numerics::Tolerance::Rule::Rms) {
        return sformat("an RMS error of {}", tolerance.rms_threshold);
    }
    const bool allows_infinities = tolerance.rule == numerics::Tolerance::Rule::AllcloseMatchingInfinities;
    return sformat("absolute {}, relative {}{}", tolerance.absolute, tolerance.relative,
                   allows_infinities ? "" : ", all finite");
}

bool is_no_wider(const numerics::Tolerance& now, const numerics::Tolerance& before) {
    using enum numerics::Tolerance::Rule;
    if (now.rule == Rms || before.rule == Rms) {
        return now.rule == before.rule && now.rms_threshold <= before.rms_threshold;
    }
    return (now.rule == before.rule || now.rule == Allclose) && now.absolute <= before.absolute &&
           now.relative <= before.relative;
}

std::optional<std::string> tolerance_change(const EngineConfig& before, const Case& was,
                                            const EngineConfig& now, const Case& is) {
    numerics::Tolerances old = fixed_tolerances(was, before, ToleranceSource::Derived);
    const numerics::Tolerances current = fixed_tolerances(is, now, ToleranceSource::Derived);
    std::map<std::string, std::vector<Uid>> outputs_by_change;
    for (const auto& [uid, tolerance] : current) {
        if (!old.contains(uid) || !is_no_wider(tolerance, old.at(uid))) {
            outputs_by_change[sformat("tolerance {} {}", old.contains(uid) ? "widened to" : "fixed at",
                                      describe_tolerance(tolerance))]
                .push_back(uid);
        }
        old.erase(uid);
    }
    Phrases found;
    for (const auto& [change, uids] : outputs_by_change) {
        const bool is_for_all = uids.size() == is.graph.outputs().size();
        found.push_back(is_for_all ? change : sformat("{}, for uid {}", change, join(uids, ", ")));
    }
    if (!old.empty()) {
        found.emplace_back("the fixed tolerance is gone, and the derived bounds may be wider");
    }
    return found.empty() ? std::nullopt : std::optional(join(found, "; "));
}

// `absent` is the JSON that says the same as no key.
std::optional<std::string> change_of(const char* key, const json::Value* before, const json::Value* now,
                                     const char* absent) {
    const json::Document none(absent, "");
    return describe_difference(before != nullptr ? *before : none.root(), now != nullptr ? *now : none.root(),
                               key);
}

}  // namespace

Phrases relaxations_in_metadata(const Case& was, const Case& is) {
    // A new member stops this line from compiling, until someone decides whether it bears on a verdict.
    const auto& [declared_level, expected_rejection, format_version, seed, inputs, passes, sample, tolerance,
                 no_cpu_reference, no_gpu_reference, minimum_vram_mb, gpu_architecture, aliases,
                 start_offsets, live_rows, weights_file, inputs_file, imported_from] = is.metadata;
    const Metadata& before = was.metadata;
    const Level level = std::min(before.level(), is.metadata.level());
    Phrases found;
    const auto add_if = [&](bool condition, Level from, std::string phrase) {
        if (condition && level >= from) {
            found.push_back(std::move(phrase));
        }
    };
    if (level == Level::Full && tolerance != before.tolerance) {
        const auto change = tolerance_change({}, was, {}, is);
        add_if(change.has_value(), Level::Full, change.value_or(""));
    }
    // Each can make a case easier, or have an engine skip it.
    for (const auto& change :
         {change_of("inputs", before.inputs, inputs, "{}"),
          change_of("aliases", before.aliases, aliases, "[]"),
          change_of("start_offsets", before.start_offsets, start_offsets, "[]"),
          live_rows != nullptr ? change_of("live_rows", before.live_rows, live_rows, "[]") : std::nullopt}) {
        add_if(change.has_value(), Level::Executable, change.value_or(""));
    }
    for (const Pass pass : before.passes) {
        add_if(!passes.contains(pass), Level::Full,
               sformat("the {} pass is no longer asked for", pass_names[pass]));
    }
    add_if(sample && !before.sample, Level::Full, "only a sample of the outputs is now compared");
    for (const auto& [key, old, now] : {std::tuple("weights_file", before.weights_file, weights_file),
                                        {"inputs_file", before.inputs_file, inputs_file}}) {
        add_if(old != now, Level::Executable, sformat(R"({} was "{}", is "{}")", key, old, now));
    }
    add_if(seed != before.seed, Level::Executable, sformat("seed was {}, is {}", before.seed, seed));
    // Golden outputs take their bounds from a reference, so there either way is a change of bounds.
    const auto reference_changed = [&](bool is_off, bool was_off) {
        return is_off != was_off && (is_off || is.golden.state(is.graph) != GoldenFiles::State::None);
    };
    add_if(reference_changed(no_cpu_reference, before.no_cpu_reference), Level::Full,
           sformat("no_cpu_reference is now {}", no_cpu_reference));
    add_if(reference_changed(no_gpu_reference, before.no_gpu_reference), Level::Full,
           sformat("no_gpu_reference is now {}", no_gpu_reference));
    add_if(minimum_vram_mb > before.minimum_vram_mb, Level::Buildable,
           sformat("minimum_vram_mb raised to {}", minimum_vram_mb));
    add_if(!gpu_architecture.empty() && gpu_architecture != before.gpu_architecture, Level::Buildable,
           "now run only on " + gpu_architecture);
    add_if(expected_rejection && !before.expected_rejection, Level::Applicability,
           "expected_rejection is now true");
    return found;
}

Phrases relaxations_in_config(const EngineConfig& before, const Case& was, const EngineConfig& now,
                              const Case& is) {
    const auto has_override = [](const EngineConfig& config, const Case& subject) {
        return config.tolerance(subject.test_name) ||
               !config.matching(ConfigEntry::Kind::Validator, subject.test_name).empty();
    };
    Phrases found;
    if (has_override(before, was) || has_override(now, is)) {
        if (auto change = tolerance_change(before, was, now, is)) {
            found.push_back(std::move(*change));
        }
    }
    std::ranges::copy(newly_skipped_passes(before, was, now, is), std::back_inserter(found));
    std::ranges::copy(new_allowances(before, was, now, is), std::back_inserter(found));
    return found;
}

}  // namespace claimgate
