#include "verify/case_data.hpp"

#include "os/system.hpp"
#include "programs/program.hpp"
#include "verify/memory_budget.hpp"

namespace claimgate {

Fills fills_of(const Case& subject) {
    const json::Value* fills = subject.metadata.inputs;
    return fills != nullptr ? parse_fills(*fills) : Fills{};
}

TensorData seeded_inputs(const Case& subject, const numerics::Settings& settings) {
    return numerics::make_inputs(subject.graph, subject.metadata.seed, fills_of(subject), settings);
}

void lay_out_batches(Case& subject, bool has_stored_inputs) {
    if (has_stored_inputs) {
        subject.golden.lay_out_batches(subject.graph);
    } else {
        lay_out_batches(subject.graph, subject.metadata.seed, fills_of(subject));
    }
}

std::optional<std::string> why_no_cpu_reference(const Case& subject) {
    if (subject.metadata.no_cpu_reference) {
        return "the metadata says no_cpu_reference";
    }
    const auto missing = numerics::missing_feature(subject.graph);
    return missing ? std::optional("the reference lacks " + *missing) : std::nullopt;
}

bool has_program_reference(const Case& subject) {
    return programs::is_program(subject.graph) && !subject.metadata.no_cpu_reference;
}

numerics::Tolerances fixed_tolerances(const Case& subject, const EngineConfig& config,
                                      ToleranceSource source) {
    auto fixed = config.tolerance(subject.test_name);
    fixed = fixed ? fixed : subject.metadata.tolerance;
    numerics::Tolerances tolerances;
    for (const Tensor* output : subject.graph.outputs()) {
        const auto validator = config.validator(subject.test_name, *output);
        if (!fixed && !validator && source == ToleranceSource::Derived) {
            continue;
        }
        numerics::Tolerance& tolerance = tolerances[output->uid] =
            numerics::upstream_tolerance(subject.graph, *output);
        if (fixed) {
            tolerance.absolute = fixed->absolute;
            tolerance.relative = fixed->relative;
        }
        if (validator) {
            tolerance.rule = static_cast<numerics::Tolerance::Rule>(validator->kind);
            tolerance.rms_threshold = validator->rms_threshold;
            tolerance.absolute = validator->atol.value_or(tolerance.absolute);
            tolerance.relative = validator->rtol.value_or(tolerance.relative);
        }
    }
    return tolerances;
}

double bytes_to_check(const Graph& graph) {
    return numerics::tensor_bytes(graph) + numerics::working_bytes(graph, os::usable_cores());
}

std::optional<std::string> why_too_large(double bytes) {
    const auto limit = static_cast<double>(MemoryReservation::limit());
    if (bytes <= limit) {
        return std::nullopt;
    }
    return sformat(
        "checking it takes about {}, and {} can be used; set its enforcement_level to buildable, "
        "make it smaller, or use a larger machine",
        byte_size(bytes), byte_size(limit));
}

std::string describe(const std::vector<numerics::Mismatch>& mismatches) {
    std::vector<std::string> lines;
    lines.reserve(mismatches.size());
    for (const numerics::Mismatch& mismatch : mismatches) {
        lines.push_back(mismatch.describe());
        if (!mismatch.pattern.empty()) {
            lines.push_back("wrong: " + mismatch.pattern);
        }
        if (!mismatch.map.empty() && &mismatch == &mismatches.front()) {
            lines.push_back(mismatch.map);
        }
    }
    return join(lines, "\n");
}

std::string describe_weakness(const numerics::Comparison& comparison) {
    constexpr std::size_t most_listed = 4;
    std::vector<std::string> listed = comparison.weaknesses;
    if (listed.size() > most_listed) {
        listed.resize(most_listed);
        listed.back() = sformat("and {} more", comparison.weaknesses.size() - most_listed + 1);
    }
    return join(listed, "; ");
}

}  // namespace claimgate
