#include "search/trial.hpp"

#include <algorithm>

#include "gate/ladder.hpp"
#include "os/system.hpp"

namespace claimgate::search {

std::optional<Record> Trials::run(const Specimen& specimen) const {
    if (os::interrupted()) {
        throw Interrupted("the bundles that were written so far are whole");
    }
    if (is_out_of_time()) {
        return std::nullopt;
    }
    Ladder ladder(fleet, options);
    const Ladder::Subject* subject = nullptr;
    try {
        subject = &ladder.add(specimen.as_case());
    } catch (const Error&) {
        return std::nullopt;
    }
    ladder.query();
    ladder.climb([&](const Ladder::Subject&, std::size_t candidate) { return candidate == engine; });
    return subject->attempts[engine].record();
}

bool would_fail(const Record& record) {
    return can_be_shrunk(record.outcome) || record.outcome == Outcome::Declined;
}

std::string without_numbers(std::string_view text) {
    std::string rest(text);
    std::erase_if(rest,
                  [](char c) { return std::string_view("0123456789,.-").find(c) != std::string_view::npos; });
    return rest;
}

bool fails_alike(const Record& original, const Record& other) {
    using enum Outcome;
    if (other.outcome != original.outcome || other.rung != original.rung) {
        return false;
    }
    // With fewer nodes there are fewer kernels, but a new one would have a fault of its own.
    const std::string kernels = without_numbers(original.implementation);
    const std::string others = without_numbers(other.implementation);
    const auto is_known = [&](std::string_view name) { return kernels.find(name) != std::string::npos; };
    const bool speaks_for_itself = original.outcome == Mismatch || original.outcome == StrayWrite ||
                                   original.outcome == Crashed || original.outcome == TimedOut;
    return std::ranges::all_of(split(others, ' '), is_known) &&
           (speaks_for_itself || without_numbers(other.reason) == without_numbers(original.reason));
}

bool gets_past(const Record& record, const Record& failure) {
    return record.cleared >= failure.rung;
}

}  // namespace claimgate::search
