#pragma once

#include <array>
#include <map>
#include <set>

#include "catalog/selection.hpp"
#include "results/record.hpp"

namespace claimgate {

struct EngineTally {
    std::string engine;
    Target target;
    std::set<std::string> cpus_in_family;
    bool is_described = false;

    std::uint64_t resolved = 0;  // Queries that ended in supported or declined.
    std::uint64_t claims = 0;
    std::uint64_t claims_checked = 0;  // Those whose query resolved.
    std::uint64_t claims_held = 0;
    std::uint64_t claims_expected_to_fail = 0;
    std::optional<Level> stopped_at;  // The highest rung at which a claim was stopped on request.
    std::uint64_t unclaimed_held = 0;
    std::uint64_t full_accepted = 0;  // Accepted `full` cases that this engine was meant to run.
    std::uint64_t compared = 0;

    // Every record is in exactly one of these.
    std::array<std::uint64_t, levels.words.size()> reached{};  // By the highest rung passed.
    std::uint64_t declined = 0;
    std::uint64_t unknown = 0;
    std::uint64_t expected_to_fail = 0;
    std::uint64_t failed = 0;
};

// The counts of a run: a pure fold over its records, in which those of one case must be adjacent.
struct Tally {
    std::uint64_t records = 0;
    std::uint64_t cases = 0;
    std::uint64_t failures = 0;
    std::map<Tier, std::uint64_t> cases_by_tier;
    std::map<Outcome, std::uint64_t> failing;
    std::map<Outcome, std::uint64_t> not_failing;
    std::map<std::string, std::uint64_t> notes;
    std::map<Pass, std::uint64_t> verified_by;
    std::uint64_t with_a_pass_waived = 0;
    std::uint64_t with_an_allowance = 0;
    // Some of the output elements of some records.
    struct Share {
        std::uint64_t records = 0;
        std::uint64_t elements = 0;
        std::uint64_t of_elements = 0;

        void add(std::int64_t some, std::int64_t of_all) {
            ++records;
            elements += some;
            of_elements += of_all;
        }
    };
    Share unjudged;  // They could be anything, or are saturated.
    Share sampled;   // Only these were compared.

    // The records of some kind: how many, and the first few.
    struct Listing {
        std::uint64_t count = 0;
        std::vector<Record> first;

        void add_if(bool is_of_the_kind, const Record& record);
    };
    // None of these fails by itself, and each fails --strict.
    Listing cut_short;            // Claims that neither held nor failed.
    Listing failed_queries;       // They ended in an error.
    Listing without_stored_data;  // The case has some, but it is not on this machine.
    Listing with_ignored_data;    // It is, but git ignores it.
    Listing with_unknown_form;    // A native form was passed over.

    std::vector<EngineTally> engines;  // In the order in which they were first seen.

    void add(const Record& record);
    std::uint64_t total(std::uint64_t EngineTally::* count) const;

private:
    void count_checks(const Checks& checks);
    EngineTally& tally_for(const Record& record);

    std::string last_case_;
};

}  // namespace claimgate
