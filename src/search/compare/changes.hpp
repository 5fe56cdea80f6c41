#pragma once

#include <map>

#include "base/spelling.hpp"
#include "results/record.hpp"
#include "results/run_info.hpp"

namespace claimgate::search {

// A report lists them in this order. Those up to TooSlow are changes for the worse.
enum class ChangeKind {
    BecameWrong,
    FailsDifferently,
    FailedWhenTimed,
    SupportLost,
    CheckedLess,
    TooSlow,
    Slower,
    TooNoisy,
    FailingOnBoth,
    DeclinedByBoth,
    BecameRight,
    SupportGained,
    Faster,
    KernelChanged,
    NotComparable,
    Times
};
inline constexpr auto change_headings = spell<ChangeKind>(
    "change", "Now failing", "Now failing in another way", "Failed while it was timed", "Support lost",
    "No longer checked as far", "Slower than allowed", "Slower", "Perhaps slower, but too noisy to tell",
    "Failing on both", "Unsupported on both", "No longer failing", "Support gained", "Faster",
    "Kernel changed", "Not comparable", "Times");

struct Change {
    std::string key;
    std::string engine;
    std::string detail;
};

// What differs between two runs on the same cases, claimed or not.
class Changes {
public:
    using Result = std::pair<std::string, std::string>;  // A case's key, and an engine.

    // Runs that have no engine in common are of two runtimes. Then the first engine of each is compared.
    void pair_engines(const RunInfo& before, const RunInfo& after);
    // The name that a result's engine has on that side.
    const std::string& engine_of(const Result& result, std::size_t side) const {
        return rivals ? rivals->at(side) : result.second;
    }

    // All of the earlier run's records come first.
    void add_before(const Record& record);
    void add_after(const Record& record);
    // Counts what only the earlier run had.
    void finish();

    void add(ChangeKind kind, const Result& result, std::string detail);

    const std::map<ChangeKind, std::vector<Change>>& by_kind() const { return by_kind_; }
    std::uint64_t worse() const;

    std::optional<std::array<std::string, 2>> rivals;
    std::uint64_t compared = 0;
    std::uint64_t verified_in_both = 0;
    std::uint64_t failing_in_both = 0;
    std::vector<Result> ran_in_both;

private:
    enum class State { Declined, Unknown, Failed, Works, Unloadable };

    // As much of a record as is compared.
    struct Side {
        State state;
        Outcome outcome;
        std::optional<Level> cleared;
        std::size_t passes;
        Level rung;
        std::optional<Pass> failed_pass;
        bool crashed_or_hung;
        std::string implementation, graph_hash, reason;
    };

    std::optional<Result> result_of(const Record& record, std::size_t side) const;
    void compare_failures(const Result& result, const Side& before, const Side& after);
    static Side side_of(const Record& record);
    static bool is_a_new_failure(const Side& before, const Side& after);
    void compare(const Result& result, const Side& before, const Side& after);

    bool has_several_archs_ = false;  // A result's engine is then ENGINE@ARCH.
    std::map<Result, Side> before_;
    std::map<ChangeKind, std::vector<Change>> by_kind_;
};

}  // namespace claimgate::search
