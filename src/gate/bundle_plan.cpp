#include "gate/bundle_plan.hpp"

#include "gate/expected_failures.hpp"
#include "gate/known_faults.hpp"
#include "gate/ladder.hpp"
#include "graph/native.hpp"
#include "results/notes.hpp"
#include "tensor/fills.hpp"

namespace claimgate {
namespace {

// Queries are cheap enough that waking a worker would dominate; a `full` case goes alone, so that a few
// large ones spread over the jobs.
constexpr int batch_capacity = 128;
constexpr std::array weight_by_level{1, 4, batch_capacity, batch_capacity};

Level level_of(const CaseEntry& entry) {
    try {
        return parse_metadata(entry.metadata).level();
    } catch (const Error&) {
        return Level::Applicability;  // It fails when it is loaded, which costs next to nothing.
    }
}

// A failure that no engine had a part in. `case_id` is empty for a whole bundle.
Record fault_record(const Bundle& bundle, std::string_view case_id, Outcome outcome, std::string reason) {
    return {.key = bundle.key_of(case_id),
            .case_id = std::string(case_id),
            .test_name = bundle.test_name_of(case_id),
            .sidecar = bundle.sidecar_path(),
            .outcome = outcome,
            .fails = true,
            .reason = std::move(reason)};
}

}  // namespace

BundlePlan::BundlePlan(const Bundle& bundle, const GateOptions& options, const IgnoredFiles& ignored)
    : bundle_(bundle), options_(options), ignored_(ignored) {
    if (!open()) {
        return;
    }
    const Shard& shard = options.selection.shard;
    for (const CaseEntry& entry : open_->entries()) {
        if (is_selected(entry.id)) {
            ++findings_.selected_cases;
            check_fills(entry);
            if (shard.count == 1 || shard.holds(bundle.key_of(entry.id))) {
                add_to_a_batch(entry);
            }
        }
    }
    read_claims();
}

bool BundlePlan::open() {
    if (!bundle_.is_sweep() && !options_.selection.includes(bundle_, "")) {
        return false;
    }
    try {
        if (open_.emplace(bundle_).is_stray()) {
            findings_.warnings.push_back(
                sformat("{}: this is not a graph, and was passed over", bundle_.graph_file().string()));
        }
        return true;
    } catch (const Error& error) {
        std::error_code ignored;
        const bool is_gone = !fs::exists(bundle_.graph_file(), ignored) &&
                             !(bundle_.is_sweep() && fs::exists(bundle_.sweep_file(), ignored));
        const bool orphaned = is_gone && fs::exists(bundle_.sidecar_file(), ignored);
        fault("", orphaned ? Outcome::OrphanedClaim : Outcome::BadCase, error.what());
        findings_.selected_cases += orphaned ? 0 : 1;
        return false;
    }
}

bool BundlePlan::is_selected(std::string_view case_id) {
    const NameFilter& filter = options_.selection.filter;
    if (!options_.selection.leaves_out_cases()) {
        return true;
    }
    if (!options_.selection.includes(bundle_, case_id)) {
        return false;
    }
    const std::string test_name = bundle_.test_name_of(case_id);
    for (const std::string& pattern : filter.wanted()) {
        if (glob_matches(pattern, test_name)) {
            findings_.matched_patterns.insert(pattern);
        }
    }
    return true;
}

void BundlePlan::add_to_a_batch(const CaseEntry& entry) {
    const int weight =
        weight_by_level[static_cast<std::size_t>(std::min(level_of(entry), options_.max_level))];
    if (weight > room_in_batch_) {
        batches_.emplace_back();
        room_in_batch_ = batch_capacity;
    }
    batches_.back().push_back(&entry);
    room_in_batch_ -= weight;
}

// A sweep's cases often share one mistake, which is reported once.
void BundlePlan::check_fills(const CaseEntry& entry) {
    const json::Value* inputs =
        entry.metadata != nullptr && entry.metadata->is_object() ? entry.metadata->given("inputs") : nullptr;
    if (inputs == nullptr) {
        return;
    }
    for (const Error& warning : unknown_fill_keys(*inputs)) {
        if (causes_warned_of_.insert(warning.cause()).second) {
            findings_.warnings.emplace_back(warning.what());
        }
    }
}

void BundlePlan::read_claims() {
    try {
        sidecar_.emplace(bundle_.sidecar_file());
    } catch (const Error& error) {
        if (findings_.selected_cases > 0 || !options_.selection.leaves_out_cases()) {
            fault("", Outcome::BadSidecar, error.what());
        }
        return;
    }
    std::set<std::string_view> gone;
    for (const auto& [engine, cases] : sidecar_->claims().by_engine()) {
        for (const auto& [case_id, footprint] : cases) {
            if (open_->find(case_id) == nullptr) {
                gone.insert(case_id);
            } else if (is_selected(case_id)) {
                Survey::ClaimCounts& counts = findings_.claims[engine];
                for (const Target& target : footprint) {
                    ++counts[target];
                }
            }
        }
    }
    for (const std::string_view case_id : gone) {
        if (is_selected(case_id)) {
            const Error error(sidecar_->place_of(case_id),
                              sformat("{} has no case \"{}\"", sweep_file_name, case_id));
            fault(case_id, Outcome::OrphanedClaim, error.what());
        }
    }
}

// What the case checks less than it seems to, here or in another checkout.
std::vector<std::string> BundlePlan::notes_on(const Case& subject) const {
    const auto is_only_here = [&](const Tensor& tensor) {
        const fs::path file = subject.golden.file(tensor.uid);
        return fs::exists(file) && ignored_.contains(file) && !subject.golden.has_pointer_for(tensor.uid);
    };
    std::vector<std::string> found;
    if (subject.graph.native != nullptr && subject.graph.native->has_unknown_kind) {
        found.emplace_back(notes::unknown_native_form.phrase);
    }
    // A tree that is ignored as a whole, as in a build folder, loses nothing by itself.
    if (std::min(subject.metadata.level(), options_.max_level) >= Level::Executable &&
        bundle_.may_have_golden_files && subject.golden.has_location() &&
        std::ranges::any_of(subject.graph.tensors, is_only_here) &&
        !ignored_.contains(bundle_.graph_file())) {
        found.emplace_back(notes::stored_data_ignored.phrase);
    }
    return found;
}

std::vector<Record> BundlePlan::run(const Batch& batch, const Fleet& fleet) const {
    Ladder ladder(fleet, options_);
    std::vector<std::variant<Ladder::Subject*, std::string>> subjects_or_errors;
    for (const CaseEntry* entry : batch) {
        try {
            subjects_or_errors.emplace_back(
                &ladder.add(open_->load(*entry), sidecar_ ? &*sidecar_ : nullptr));
        } catch (const Error& error) {
            subjects_or_errors.emplace_back(error.what());
        }
    }
    ladder.query();
    ladder.climb();

    std::vector<Record> records;
    records.reserve(batch.size() * fleet.engines().size());
    const std::string sidecar_path = bundle_.sidecar_path();
    for (std::size_t i = 0; i < batch.size(); ++i) {
        const auto add = [&](Record record) {
            record.position = batch[i] - open_->entries().data() + 1;
            record.sidecar = sidecar_path;
            records.push_back(std::move(record));
        };
        if (const auto* error = std::get_if<std::string>(&subjects_or_errors[i])) {
            add(fault_record(bundle_, batch[i]->id, Outcome::BadCase, *error));
            continue;
        }
        Ladder::Subject& subject = *std::get<Ladder::Subject*>(subjects_or_errors[i]);
        const std::vector<std::string> notes = notes_on(subject.loaded);
        auto attempt = subject.attempts.begin();
        for (const Engine& engine : fleet.engines()) {
            Record record = std::move(*attempt++).record();
            std::ranges::copy(notes, std::back_inserter(record.checks.notes));
            apply_expected_failures(record, engine, options_.configs.of(engine.info.name));
            name_known_fault(record, subject.loaded.graph, engine);
            add(std::move(record));
        }
    }
    return records;
}

void BundlePlan::fault(std::string_view case_id, Outcome outcome, std::string reason) {
    if (options_.selection.shard.holds(bundle_.key_of(case_id))) {
        findings_.faults.push_back(fault_record(bundle_, case_id, outcome, std::move(reason)));
    }
}

}  // namespace claimgate
