#include "search/shrink/shrinker.hpp"

#include <algorithm>
#include <ranges>

#include "base/hash.hpp"
#include "numerics/reference.hpp"
#include "search/shrink/excerpts.hpp"
#include "search/shrink/resized_check.hpp"
#include "search/shrink/simplifications.hpp"

namespace claimgate::search {
namespace {

// Below it, the last round tries every value, since failures come and go with residues.
constexpr std::int64_t tried_one_by_one = 66;

// Rising: the least few, and each power of two with the number after it.
Dims landmarks_below(const Extent& extent, bool is_thorough) {
    Dims values;
    const std::int64_t few = is_thorough ? tried_one_by_one : 4;
    for (std::int64_t value = extent.least; value < std::min(few, extent.value); ++value) {
        values.push_back(value);
    }
    for (std::int64_t power = 4; !is_thorough && power < extent.value && power > 0; power *= 2) {
        values.insert(values.end(), {power, power + 1});
    }
    std::erase(values, extent.value);
    return values;
}

std::vector<Extent> extents_of(const Specimen& specimen) {
    const native::Kernel* kernel = kernel_of(specimen.graph);
    if (kernel == nullptr) {
        return Extents(specimen.graph).all();
    }
    std::vector<Extent> extents;
    extents.reserve(kernel->sizes.size());
    for (const auto& [name, value] : kernel->sizes) {
        extents.push_back({name, value});
    }
    return extents;
}

Specimen simplified(Specimen specimen, const Simplification& simplification) {
    simplification.apply(specimen);
    return specimen;
}

std::string fingerprint(const Specimen& specimen) {
    return sha256(write_graph(specimen.graph) + specimen.metadata_json());
}

}  // namespace

Shrinker::Shrinker(const Trials& trials, Specimen specimen, Record failure)
    : trials_(trials),
      specimen_(std::move(specimen)),
      record_(std::move(failure)),
      tried_{fingerprint(specimen_)} {
    trials_.options.max_level = std::min(trials_.options.max_level, record_.rung);
    trials_.options.verification.keep_failures.reset();
    trials_.options.verification.names_causes = false;
    if (record_.outcome == Outcome::Declined) {
        find_cure();
    }
}

std::optional<Specimen> Shrinker::resized(Specimen specimen, std::string_view name,
                                          std::int64_t value) const {
    if (kernel_of(specimen.graph) != nullptr) {
        return resized_check(specimen, name, value, trials_.options.verification.python);
    }
    const Extents extents(specimen.graph);
    const Extent* extent = extents.find(name);
    std::optional<Graph> graph = extent != nullptr ? extents.with(*extent, value) : std::nullopt;
    if (!graph) {
        return std::nullopt;
    }
    specimen.resize_to(std::move(*graph));
    return specimen;
}

std::optional<Record> Shrinker::run(const std::optional<Specimen>& candidate) {
    std::optional<Record> record = candidate ? trials_.run(*candidate) : std::nullopt;
    count_ += record ? 1 : 0;
    return record;
}

bool Shrinker::passes(const std::optional<Specimen>& candidate) {
    const std::optional<Record> record = run(candidate);
    return record && gets_past(*record, record_);
}

bool Shrinker::keep_if_it_fails(const std::optional<Specimen>& candidate) {
    if (!candidate || !tried_.insert(fingerprint(*candidate)).second) {
        return false;
    }
    std::optional<Record> record = run(candidate);
    // An engine names a program's kernels by what it fused, which changes as nodes go.
    Record wanted = record_;
    wanted.implementation = record && nodes_at_first_ ? record->implementation : record_.implementation;
    if (!record || !fails_alike(wanted, *record) || (cure_ && !passes(cure_(*candidate)))) {
        return false;
    }
    specimen_ = *candidate;
    record_ = std::move(*record);
    return true;
}

void Shrinker::find_cure() {
    const auto cures = [&](const Change& change) {
        cure_ = passes(change(specimen_)) ? change : nullptr;
        return static_cast<bool>(cure_);
    };
    for (const Simplification& tried : simplifications_of(specimen_)) {
        const auto again = [what = tried.takes_away](const Specimen& specimen) -> std::optional<Specimen> {
            const std::vector<Simplification> all = simplifications_of(specimen);
            const auto same = std::ranges::find(all, what, &Simplification::takes_away);
            return same != all.end() ? std::optional(simplified(specimen, *same)) : std::nullopt;
        };
        if (!tried.takes_away.empty() && cures(again)) {
            return;
        }
    }
    for (Extent extent : extents_of(specimen_)) {
        const Dims landmarks = landmarks_below(extent, false);
        for (const std::int64_t value : std::views::reverse(landmarks)) {
            if (cures([this, name = extent.name, value](const Specimen& specimen) {
                    return resized(specimen, name, value);
                })) {
                extent.value = value;
                cured_extent_ = extent;
                return;
            }
        }
    }
}

// Drops runs of nodes, from the end, and then shorter runs.
void Shrinker::cut_program() {
    nodes_at_first_ = specimen_.graph.native->program()->graph.nodes.size();
    std::optional<Excerpts> excerpts;
    try {
        excerpts.emplace(specimen_, specimen_.as_case(), trials_.options.verification.python);
    } catch (const Interrupted&) {
        throw;
    } catch (const Error&) {
        return;  // The reference cannot say what lies between its nodes.
    }
    std::vector<std::size_t> kept = excerpts->steps();
    for (std::ptrdiff_t length = std::ssize(kept); length > 1;) {
        length = divide_up(std::min(length, std::ssize(kept)), 2);
        for (std::ptrdiff_t end = std::ssize(kept); end > 0; end -= length) {
            std::vector<std::size_t> fewer = kept;
            fewer.erase(fewer.begin() + std::max<std::ptrdiff_t>(0, end - length), fewer.begin() + end);
            kept = keep_if_it_fails(excerpts->of(fewer)) ? fewer : kept;
        }
    }
}

bool Shrinker::simplify() {
    if (programs::is_program(specimen_.graph) && !nodes_at_first_ && !specimen_.graph.native->kernel) {
        cut_program();
    }
    bool has_helped = false;
    for (bool goes_on = true; goes_on; has_helped = has_helped || goes_on) {
        goes_on = std::ranges::any_of(simplifications_of(specimen_), [&](const Simplification& each) {
            return keep_if_it_fails(simplified(specimen_, each));
        });
    }
    return has_helped;
}

// Small candidates come first, since they are quick, and since one that hangs costs a whole time-out.
bool Shrinker::shrink_extent(const std::string& name, bool is_thorough) {
    const std::vector<Extent> extents = extents_of(specimen_);
    const auto found = std::ranges::find(extents, name, &Extent::name);
    if (found == extents.end()) {
        return false;
    }
    std::int64_t failing = found->value;
    // Below a size that is accepted, a decline would be for another rule, such as one on multiples.
    std::int64_t below =
        cured_extent_ && cured_extent_->name == name ? cured_extent_->value : found->least - 1;
    for (const std::int64_t value : landmarks_below(*found, is_thorough)) {
        if (value <= below) {
            continue;
        }
        if (keep_if_it_fails(resized(specimen_, name, value))) {
            failing = value;
            break;
        }
        below = value;
    }
    while (failing - below > 1) {
        const std::int64_t middle = below + (failing - below) / 2;
        (keep_if_it_fails(resized(specimen_, name, middle)) ? failing : below) = middle;
    }
    return failing < found->value;
}

bool Shrinker::shrink_extents(bool is_thorough) {
    bool has_helped = false;
    for (const Extent& extent : extents_of(specimen_)) {
        has_helped = shrink_extent(extent.name, is_thorough) || has_helped;
    }
    return has_helped;
}

bool Shrinker::shrink_fully() {
    bool has_helped = false;
    while (simplify() || shrink_extents(false) || shrink_extents(true)) {
        has_helped = true;
    }
    return has_helped;
}

bool Shrinker::passes_at(const std::vector<std::string>& names, std::int64_t value) {
    constexpr double most_bytes = 64 << 20;
    std::optional<Specimen> candidate = specimen_;
    for (const std::string& name : names) {
        candidate = candidate ? resized(*candidate, name, value) : std::nullopt;
    }
    return candidate && numerics::tensor_bytes(candidate->graph) <= most_bytes && passes(candidate);
}

// A kernel with no code for the end of a tile fails at size 1, where nothing smaller can show why.
std::optional<std::string> Shrinker::round_sizes_that_pass() {
    constexpr std::int64_t widest_tile = 256;
    std::vector<std::string> all;
    std::vector<std::vector<std::string>> guesses;
    for (const Extent& extent : extents_of(specimen_)) {
        if (extent.value == 1) {
            all.push_back(extent.name);
            guesses.push_back({extent.name});
        }
    }
    if (all.size() > 1) {
        guesses.push_back(all);
    }
    for (std::int64_t tile = 2; tile <= widest_tile; tile *= 2) {
        for (std::vector<std::string> names : guesses) {
            if (!passes_at(names, tile) || !passes_at(names, 3 * tile) || passes_at(names, 2 * tile + 1)) {
                continue;
            }
            for (const std::string& name : std::vector(names)) {
                std::vector<std::string> fewer = names;
                std::erase(fewer, name);
                names = !fewer.empty() && passes_at(fewer, tile) ? fewer : names;
            }
            return sformat("fails at {} = 1, passes at multiples of {}", join(names, " = "), tile);
        }
    }
    return std::nullopt;
}

std::vector<std::string> Shrinker::findings() {
    std::vector<std::string> found;
    for (const Extent& extent : extents_of(specimen_)) {
        const std::int64_t step =
            specimen_.graph.native != nullptr ? std::max<std::int64_t>(extent.native_step, 1) : 1;
        const bool is_cure = cured_extent_ && cured_extent_->name == extent.name;
        for (const std::int64_t value : {extent.value - step, is_cure ? cured_extent_->value : -1}) {
            if (value >= extent.least && passes(resized(specimen_, extent.name, value))) {
                found.push_back(record_.outcome == Outcome::Declined
                                    ? sformat("{}: {} accepted, {} declined", extent.name, with_commas(value),
                                              with_commas(extent.value))
                                    : sformat("fails at {} = {}, passes at {}", extent.name,
                                              with_commas(extent.value), with_commas(value)));
                break;
            }
        }
    }
    // Each trial that hangs would cost a time-out, and a decline has its cure.
    if (found.empty() && record_.outcome != Outcome::TimedOut && record_.outcome != Outcome::Declined) {
        if (std::optional<std::string> round = round_sizes_that_pass()) {
            found.push_back(std::move(*round));
        }
    }
    std::vector<std::string> needs;
    for (const Simplification& each : simplifications_of(specimen_)) {
        const Specimen without = simplified(specimen_, each);
        const bool is_new = !each.takes_away.empty() && std::ranges::count(needs, each.takes_away) == 0;
        if (is_new && fingerprint(without) != fingerprint(specimen_) && passes(without)) {
            needs.push_back(each.takes_away);
        }
    }
    if (!needs.empty()) {
        found.push_back("needs " + join(needs, ", "));
    }
    return found;
}

Shrunk Shrinker::finish() && {
    shrink_fully();
    std::optional<std::string> of_native_form;
    if (nodes_at_first_ > 1) {
        of_native_form =
            sformat("it takes {} of the program's {}", specimen_.graph.native->program()->graph.nodes.size(),
                    counted(*nodes_at_first_, "node"));
    } else if (!nodes_at_first_ && specimen_.graph.native != nullptr && !specimen_.graph.native->kernel) {
        const Specimen native = specimen_;
        const Record its_record = record_;
        Specimen nodes_alone = specimen_;
        nodes_alone.drop_native_form();
        if (!keep_if_it_fails(nodes_alone)) {
            of_native_form = "needs its native form, so only extents were cut";
        } else if (shrink_fully()) {
            of_native_form =
                "its native form was dropped, since its nodes alone fail alike and could be cut further";
        } else {
            specimen_ = native;
            record_ = its_record;
        }
    }
    std::vector<std::string> found = findings();
    if (of_native_form) {
        found.push_back(*of_native_form);
    }
    // What failed before may have left its mark on a worker.
    trials_.fleet.engines()[trials_.engine].plugin->retire_workers();
    trials_.options.verification.names_causes = true;
    const std::optional<Record> again = run(specimen_);
    if (!again && trials_.is_out_of_time()) {
        found.emplace_back("the time ran out; `claimgate shrink` can cut it further");
    } else if (!again || !fails_alike(record_, *again)) {
        found.emplace_back("it does not fail every time; try --repeat");
    } else {
        record_ = *again;
    }
    return {std::move(specimen_), std::move(record_), std::move(found), count_};
}

}  // namespace claimgate::search
