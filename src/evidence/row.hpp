#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/spelling.hpp"

namespace claimgate::evidence {

enum class SubjectKind { Engines, Vmaf };
inline constexpr auto subject_kinds = spell<SubjectKind>("subject", "engines", "vmaf");

// From best to worst: a collection's exit code is that of its worst row.
enum class Verdict { Pass, Skipped, Unavailable, Fail };
inline constexpr auto verdicts = spell<Verdict>("verdict", "PASS", "SKIPPED", "BACKEND_UNAVAILABLE", "FAIL");

inline constexpr std::string_view cpu_backend = "cpu";
inline constexpr int status_unavailable = 100;

struct Judgement {
    Verdict verdict = Verdict::Fail;
    std::string note;
    std::optional<double> largest_difference;
    std::optional<std::string> backend_observed;
};

// What an engine made of the maintainer's tree. A failure there fails the command. It leaves the backend's
// verdict alone, so that the cases which held can still be harvested.
struct TreeRun {
    std::string observations;  // JSON Lines, as `run` emits them.
    std::string failures;      // JSON Lines, as in a results file.
    std::uint64_t cases = 0;
    std::uint64_t held = 0;
    std::uint64_t failed = 0;
    std::uint64_t failed_as_expected = 0;
    std::uint64_t withheld = 0;  // Observations left out, since redaction would have changed what they claim.
    std::string problem;         // Why the run is not whole.

    // "12 cases: 9 held, 1 failed", and what is missing.
    std::string describe() const;
};

// One backend's attempt at the fixture.
struct Row {
    std::string backend;
    std::string stem;  // The backend as it is spelled in member names.
    bool requested = true;
    std::optional<int> device_index;
    std::vector<std::string> command;
    std::map<std::string, std::string> environment;  // What was laid over the tester's own.
    double seconds = 0;

    std::optional<int> status;  // Nothing if it was not run. Engines give the statuses that vmaf would.
    std::string problem;        // Why it was not run, did not end well, or left no output.
    std::string log;
    std::optional<std::string> output;  // A JSON object.
    std::optional<TreeRun> tree;

    Judgement judgement;

    // The backend, and whether it ran only as the reference.
    std::string title() const { return requested ? backend : backend + " (automatic reference)"; }
};

// 0 passed, 1 failed, 2 incomplete, 100 unavailable. No rows at all is a failure.
int exit_code(std::span<const Row> rows);
// What that code means, in a sentence.
std::string_view conclusion(std::span<const Row> rows);
// A sentence for each row whose run of the maintainer's tree had failures, or is not whole.
std::vector<std::string> troubles_in_tree(std::span<const Row> rows);

}  // namespace claimgate::evidence
