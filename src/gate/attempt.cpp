#include "gate/attempt.hpp"

#include "claimgate/engine.h"
#include "graph/common_names.hpp"
#include "verify/verifier.hpp"

namespace claimgate {
namespace {

std::string explained(Status status, const std::string& reason) {
    if (status == Status::Ok || status == Status::Declined || status >= Status::Crashed) {
        return reason;
    }
    return reason.empty() ? std::string(statuses[status]) : sformat("{}: {}", statuses[status], reason);
}

// What kind of buffer the graph needs, and the engine has not said that it takes.
std::optional<std::string_view> buffers_not_taken(const Graph& graph, claimgate_buffer_kinds takes) {
    for (const Tensor& tensor : graph.tensors) {
        const bool splits_elements = tensor.start_offset % element_size(tensor.type) != 0;
        if (tensor.view && (takes & CLAIMGATE_TAKES_VIEWS) == 0) {
            return "aliases";
        }
        if (splits_elements && (takes & CLAIMGATE_TAKES_UNALIGNED_ELEMENTS) == 0) {
            return "start_offsets that are no multiple of the element size";
        }
        if (tensor.start_offset != 0 && (takes & CLAIMGATE_TAKES_START_OFFSETS) == 0) {
            return "start_offsets";
        }
    }
    return std::nullopt;
}

}  // namespace

Attempt::Attempt(Record start, const Case& subject, const Engine& engine, const GateOptions& options,
                 bool has_sidecar)
    : record_(std::move(start)),
      case_(&subject),
      engine_(&engine),
      options_(&options),
      has_sidecar_(has_sidecar) {}

std::optional<Level> Attempt::next_rung() const {
    if (ended_) {
        return std::nullopt;
    }
    if (!record_.cleared) {
        return Level::Applicability;
    }
    // The runs of the `full` rung show all that `executable` would.
    return *record_.cleared == Level::Applicability ? Level::Buildable
                                                    : std::min(record_.level, options_->max_level);
}

void Attempt::take_query(const Answer& answer, const Verdict& verdict) {
    query_status_ = last_status_ = verdict.status;
    record_.reason = explained(verdict.status, verdict.reason);
    record_.implementation = verdict.implementation;
    record_.output = answer.output;
    exact_on_integers_ = engine_->info.exact_on_integers && verdict.exact_on_integers;

    if (end_if_it_died(answer, verdict.status)) {
        // Still a failure when claims are not enforced, so only the name changes.
        if (record_.claimed && record_.outcome != Outcome::Unstable) {
            record_.outcome = Outcome::ErroredBeforeAssert;
        }
    } else if (verdict.status == Status::Ok) {
        record_.support = Support::Supported;
        clear_rung();
    } else if (case_->metadata.expected_rejection && !is_fault(verdict.status)) {
        record_.support = Support::Declined;
        end(Outcome::RejectedAsExpected);
    } else if (verdict.status == Status::Declined) {
        record_.support = Support::Declined;
        end_declined();
    } else {
        // An engine that could not be asked has rejected nothing.
        const bool must_reject = case_->metadata.expected_rejection;
        end(record_.claimed || must_reject ? Outcome::ErroredBeforeAssert : Outcome::SupportUnknown);
        record_.fails = must_reject || (record_.claimed && options_->enforce);
    }
}

void Attempt::decide_to_climb(bool chosen) {
    if (ended_) {
        return;
    }
    if (chosen) {
        stop_if_asked();
    } else if (record_.claimed || !has_sidecar_ || case_->metadata.expected_rejection) {
        end(Outcome::StoppedShort, Held::NotRun);
    } else {
        succeed(Held::NotRun);
    }
}

void Attempt::take_build(const Answer& answer) {
    last_status_ = answer.status;
    record_.rung = Level::Buildable;
    record_.reason = explained(answer.status, answer.reason);
    record_.output = answer.output;

    const bool refused = !is_fault(answer.status) || answer.status == Status::Error;
    if (end_if_it_died(answer, answer.status)) {
        return;
    }
    if (answer.status == Status::Ok) {
        clear_rung();
        stop_if_asked();
    } else if (case_->metadata.expected_rejection && refused) {
        end(Outcome::RejectedAsExpected);
    } else if (answer.status == Status::Declined) {
        end_declined();
    } else {
        end(Outcome::BuildFailed);
    }
}

void Attempt::take_verification(Verification result) {
    record_.rung = *next_rung();
    record_.checks = std::move(result.checks);
    record_.reason = std::move(result.reason);
    record_.output = result.execution.output;

    if (!result.outcome) {
        clear_rung();
        stop_if_asked();
        return;
    }
    switch (*result.outcome) {
    case Outcome::ExecutionFailed:
        last_status_ = result.execution.status;
        record_.reason =
            trim(explained(result.execution.status, result.execution.reason) + '\n' + record_.reason);
        if (!end_if_it_died(result.execution, result.execution.status)) {
            end(Outcome::ExecutionFailed);
        }
        break;
    case Outcome::NoOracle:
        end(Outcome::NoOracle, options_->allow_no_oracle ? Held::Yes : Held::Skipped);
        record_.fails = !options_->allow_no_oracle;
        break;
    case Outcome::GoldenNotPulled:
        end(Outcome::GoldenNotPulled, Held::Skipped);
        record_.fails = options_->verification.mode == VerificationMode::Golden;
        break;
    case Outcome::NoGoldenData:
    case Outcome::WeakComparison:
    case Outcome::BadGoldenData:
    case Outcome::TooLarge:
    case Outcome::ReferenceFailed:
    case Outcome::BadCase:
        end(*result.outcome, Held::Skipped);
        break;
    default:
        end(*result.outcome);
    }
}

bool Attempt::end_if_it_died(const Answer& answer, Status status) {
    if (answer.unstable && is_fault(status)) {
        record_.reason = answer.reason;
        end(Outcome::Unstable);
    } else if (status >= Status::Crashed) {
        end(status == Status::Crashed ? Outcome::Crashed : Outcome::TimedOut);
    }
    record_.crashed_or_hung = status >= Status::Crashed;
    return ended_;
}

void Attempt::clear_rung() {
    record_.cleared = record_.rung;
    if (case_->metadata.expected_rejection) {
        // Whatever its level, since many engines look closely only when they build.
        if (record_.rung == Level::Buildable) {
            end(Outcome::UnexpectedlyAccepted);
        }
    } else if (record_.rung == record_.level || (record_.is_described && record_.rung == Level::Buildable)) {
        succeed(Held::Yes);
    }
}

void Attempt::stop_if_asked() {
    if (ended_) {
        return;
    }
    if (record_.rung >= options_->max_level && !case_->metadata.expected_rejection) {
        record_.reason = sformat("--max-level {}", levels[options_->max_level]);
        end(Outcome::StoppedShort, Held::Skipped);
    } else if (auto reason = reason_to_skip()) {
        record_.reason = std::move(*reason);
        end(Outcome::Skipped, Held::Skipped);
    }
}

std::optional<std::string> Attempt::reason_to_skip() const {
    const Metadata& metadata = case_->metadata;
    const EngineInfo& info = engine_->info;
    if (const auto has = static_cast<std::int64_t>(info.memory_bytes >> 20);
        has != 0 && has < metadata.minimum_vram_mb) {
        return sformat("minimum_vram_mb is {}, and the device has {}", metadata.minimum_vram_mb, has);
    }
    if (const std::string& arch = metadata.gpu_architecture;
        !arch.empty() && arch != info.arch() && arch != info.raw_arch) {
        return sformat("gpu_architecture is {}", arch);
    }
    if (const auto kind =
            record_.rung == Level::Buildable ? buffers_not_taken(case_->graph, info.takes) : std::nullopt) {
        return sformat("the metadata has {}, and the plugin has not said that it takes such buffers", *kind);
    }
    return options_->configs.of(info.name).skip_reason(case_->test_name, info.raw_arch,
                                                       engine_->target.platform);
}

void Attempt::end_declined() {
    if (!record_.claimed) {
        end(Outcome::Declined);
    } else if (options_->allow_removals && !engine_->is_sibling) {
        end(Outcome::ClaimRemoved);
    } else {
        end(Outcome::ClaimBroken);
        record_.fails = options_->enforce;
    }
}

void Attempt::succeed(Held held) {
    const Outcome unclaimed = has_sidecar_ ? Outcome::UnclaimedSupport : Outcome::Passed;
    end(record_.claimed ? Outcome::Held : unclaimed, held);
}

void Attempt::end(Outcome outcome, Held held) {
    ended_ = true;
    record_.outcome = outcome;
    record_.held = held;
    record_.fails = info(outcome).standing == Standing::Failure;
    if (is_fault_of_engine(outcome)) {
        record_.ops = common_name(case_->graph);
        record_.imported_from = case_->metadata.imported_from;
    }
    // What a healthy engine prints is of no use to a reader, and varies from run to run.
    if (!record_.fails && outcome != Outcome::SupportUnknown) {
        record_.output.clear();
    }
}

}  // namespace claimgate
