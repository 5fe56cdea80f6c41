#include "gate/verifier.hpp"

#include <algorithm>
#include <cstring>

#include "gate/gpu_reference.hpp"
#include "gate/memory_budget.hpp"
#include "numerics/numerics.hpp"
#include "os/system.hpp"

namespace claimgate {
namespace {

constexpr std::uint64_t guard_size = 4096;

numerics::Images read_golden(const GoldenFiles& golden, const std::vector<const Tensor*>& tensors) {
    numerics::Images images;
    for (const Tensor* tensor : tensors) {
        if (!tensor->baked) {
            numerics::Image& image = images[tensor->uid] = numerics::Image(tensor->storage_bytes());
            read_file_into(golden.file(tensor->uid), image);
        }
    }
    return images;
}

}  // namespace

class Verifier::State {
public:
    State(const Case& subject, std::string_view graph_text, const VerificationOptions& options)
        : case_(subject),
          graph_(subject.graph),
          graph_text_(graph_text),
          options_(options),
          mode_(options.mode) {}

    Verification verify(const Engine& engine) {
        if (!prepared_) {
            prepared_ = prepare();
        }
        Verification result = *prepared_;
        if (result.outcome) {
            return result;
        }
        const Request request{Request::Kind::Execute, engine.index, graph_text_, table_, case_.key};
        load_buffers();
        result.execution = std::move(engine.run({&request, 1}, [&] { load_buffers(); }).front());
        if (result.execution.status != Status::Ok) {
            result.outcome = Outcome::ExecutionFailed;
            return result;
        }
        numerics::ImageViews outputs;
        for (const BufferPlace& place : table_.places) {
            outputs[place.uid] = bytes_of(place);
        }
        const numerics::Comparison comparison =
            numerics::compare(graph_, expected_, outputs, tolerances_for(engine));
        for (const numerics::Mismatch& mismatch : comparison.mismatches) {
            result.outcome = Outcome::Mismatch;
            result.reason += (result.reason.empty() ? "" : "\n") + mismatch.describe();
        }
        result.oracle = uses_golden_outputs_ ? "golden" : (uses_gpu_ ? "gpu" : "cpu");
        return result;
    }

private:
    // Gives an outcome if no engine can be verified on this case.
    Verification prepare() {
        using enum GoldenFiles::State;
        const bool wants_golden = mode_ == VerificationMode::Auto || mode_ == VerificationMode::Golden;
        const GoldenFiles::State golden = wants_golden ? case_.golden.state(graph_) : None;
        if (golden == Partial) {
            return {Outcome::BadGoldenData, case_.golden.missing_files(graph_).front().string() +
                                                " is missing, but other files of the case are there"};
        }
        uses_golden_outputs_ = golden == Complete;
        uses_gpu_ = !uses_golden_outputs_ &&
                    (mode_ == VerificationMode::Auto || mode_ == VerificationMode::Gpu) &&
                    !why_no_gpu_reference(case_, options_);
        const std::optional<std::string> obstacle = why_no_reference();
        if (!uses_golden_outputs_ && obstacle) {
            if (golden == NotPulled) {
                return {Outcome::GoldenNotPulled, "run `dvc pull` to fetch it; " + *obstacle};
            }
            return {mode_ == VerificationMode::Golden ? Outcome::NoGoldenData : Outcome::NoOracle, *obstacle};
        }
        if (auto advice = reserve_memory()) {
            return {Outcome::TooLarge, *advice};
        }
        Outcome blame = Outcome::BadCase;
        try {
            const json::Value* fills = case_.metadata.inputs;
            inputs_ =
                numerics::make_inputs(graph_, case_.metadata.seed,
                                      fills != nullptr ? numerics::parse_fills(*fills) : numerics::Fills{});
            if (golden == Complete || golden == InputsOnly) {
                blame = Outcome::BadGoldenData;
                for (auto& [uid, image] : read_golden(case_.golden, graph_.inputs())) {
                    inputs_[uid] = std::move(image);
                }
            }
            if (uses_gpu_) {
                expected_ = compute_gpu_reference(case_, graph_text_, inputs_, {}, options_);
            } else if (!numerics::missing_feature(graph_) && !case_.metadata.no_cpu_reference) {
                expected_ = numerics::compute_reference(graph_, inputs_);
            }
            if (uses_golden_outputs_) {
                expected_ = numerics::expect_golden(graph_, read_golden(case_.golden, graph_.outputs()),
                                                    expected_.empty() ? nullptr : &expected_);
            }
        } catch (const Error& error) {
            if (os::interrupted()) {
                throw;
            }
            return {blame, error.what()};
        }
        lay_out_buffers();
        Verification ready;
        if (golden == NotPulled) {
            ready.notes.emplace_back("golden-not-pulled, so a reference stood in");
        }
        return ready;
    }

    std::optional<std::string> why_no_reference() const {
        if (mode_ == VerificationMode::Golden) {
            return "--verification-mode golden uses no reference";
        }
        if (uses_gpu_ || mode_ == VerificationMode::Gpu) {
            return why_no_gpu_reference(case_, options_);
        }
        if (case_.metadata.no_cpu_reference) {
            return "the metadata says no_cpu_reference";
        }
        const auto missing = numerics::missing_feature(graph_);
        return missing ? std::optional("the reference lacks " + *missing) : std::nullopt;
    }

    std::optional<std::string> reserve_memory() {
        auto needed = static_cast<double>(numerics::peak_memory(graph_));
        for (const Tensor& tensor : graph_.tensors) {
            needed += tensor.is_virtual ? 0 : static_cast<double>(tensor.storage_bytes());
        }
        if (const auto limit = static_cast<double>(MemoryReservation::limit()); needed > limit) {
            return sformat(
                "checking it takes about {}, and {} can be used; set its enforcement_level to buildable, "
                "make it smaller, or use a larger machine",
                byte_size(needed), byte_size(limit));
        }
        reservation_.emplace(static_cast<std::uint64_t>(needed));
        return std::nullopt;
    }

    void lay_out_buffers() {
        std::uint64_t end = 0;
        for (const Tensor& tensor : graph_.tensors) {
            if (!tensor.is_virtual) {
                const auto size = static_cast<std::uint64_t>(tensor.storage_bytes());
                table_.places.push_back({tensor.uid, end + guard_size, size});
                end += (size + 3 * guard_size - 1) / guard_size * guard_size;
            }
        }
        table_.memory_name = memory_.emplace(end).name();
        table_.memory_size = end;
        table_.guard_size = guard_size;
    }

    std::span<std::byte> bytes_of(const BufferPlace& place) const {
        return memory_->bytes().subspan(place.offset, place.size);
    }

    void load_buffers() {
        for (const BufferPlace& place : table_.places) {
            if (const auto input = inputs_.find(place.uid); input != inputs_.end()) {
                std::ranges::copy(input->second, bytes_of(place).begin());
            } else {
                numerics::fill_with_sentinel(graph_.tensor(place.uid), bytes_of(place));
            }
        }
    }

    numerics::Tolerances tolerances_for(const Engine& engine) const {
        auto fixed = engine.config.tolerance(case_.test_name);
        fixed = fixed ? fixed : case_.metadata.tolerance;
        numerics::Tolerances tolerances;
        for (const Tensor* output : graph_.outputs()) {
            const auto validator = engine.config.validator(case_.test_name, *output);
            if (!fixed && !validator) {
                continue;
            }
            numerics::Tolerance& tolerance = tolerances[output->uid] =
                numerics::upstream_tolerance(graph_, *output);
            if (fixed) {
                tolerance.absolute = fixed->absolute;
                tolerance.relative = fixed->relative;
            }
            if (validator) {
                tolerance.rule = static_cast<numerics::Tolerance::Rule>(validator->kind);
                tolerance.rms_threshold = validator->rms_threshold;
            }
        }
        return tolerances;
    }

    const Case& case_;
    const Graph& graph_;
    std::string_view graph_text_;
    const VerificationOptions& options_;
    VerificationMode mode_;
    bool uses_gpu_ = false;
    std::optional<Verification> prepared_;
    bool uses_golden_outputs_ = false;
    std::optional<MemoryReservation> reservation_;
    numerics::Images inputs_;
    numerics::Arrays expected_;
    std::optional<os::SharedMemory> memory_;
    BufferTable table_;
};

Verifier::Verifier(const Case& subject, std::string_view graph_text, const VerificationOptions& options)
    : state_(std::make_unique<State>(subject, graph_text, options)) {}

Verifier::~Verifier() = default;

Verification Verifier::verify(const Engine& engine, bool /*exact_on_integers*/) {
    return state_->verify(engine);
}

}  // namespace claimgate
