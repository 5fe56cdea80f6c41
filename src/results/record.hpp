#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/level.hpp"
#include "claims/claims.hpp"
#include "results/outcome.hpp"
#include "tensor/pass.hpp"

namespace claimgate {

// What the query said. Unknown is never a kind of Declined.
enum class Support { Supported, Declined, Unknown };
inline constexpr auto supports = spell<Support>("verdict", "supported", "declined", "unknown");

// Whether the case reached its own level. NotRun: the engine was only asked, while another climbed.
enum class Held { Yes, No, Skipped, NotRun };
inline constexpr auto held_words = spell<Held>("held value", "yes", "no", "skipped", "not-run");

// What the `full` rung did.
struct Checks {
    std::string oracle;  // "golden", "gpu" or "cpu", if a comparison was made that could fail.
    Passes passes;       // Those that verified the outputs.
    std::optional<Pass> failed_pass;
    // Of the outputs in the ordinary pass: all; those that were compared, which are fewer in a sample; and
    // those of them that could be anything or are saturated.
    std::int64_t elements = 0;
    std::int64_t compared_elements = 0;
    std::int64_t unjudged_elements = 0;
    // Phrases of results/notes.hpp: which oracle and passes served, and what the tree or a flag loosened.
    std::vector<std::string> notes;
    std::vector<std::string> liberties;
};

// How one case ended on one engine. It is the same for any number of jobs, and on any checkout.
struct Record {
    std::string key;
    std::string case_id;
    std::int64_t position = 0;  // In its bundle, from 1; 0 for what belongs to no listed case.
    std::string test_name;
    std::string graph_hash;     // Empty unless the run asked for hashes.
    std::string ops;            // Such as "matmul + relu". Empty unless the engine went wrong.
    std::string imported_from;  // Such as "model.onnx, node /conv1/Conv". Empty unless the engine went wrong.
    std::string sidecar;        // Relative to the tree; it need not exist.

    std::string engine;  // Empty for what went wrong before any engine was asked.
    Target target;
    std::string cpu_in_family;  // What it really ran on, if the target is a family of CPUs.
    bool is_described = false;  // The device was not there, so the case ended at `buildable` at most.
    bool claimed = false;

    Outcome outcome = Outcome::BadCase;
    std::optional<Outcome> failed_as;  // What an expected failure would otherwise have been.
    bool crashed_or_hung = false;      // The outcomes errored-before-assert and unstable do not say.
    bool fails = false;
    Support support = Support::Unknown;
    Held held = Held::No;

    Level level = Level::Full;          // The case's own.
    Level rung = Level::Applicability;  // The last that was tried.
    std::optional<Level> cleared;       // The highest that was passed.
    Checks checks;

    std::string implementation;
    std::string reason;
    std::string output;
};

// The one line of a reason that says most: the first, or the last of a Python traceback.
inline std::string_view gist_of(std::string_view reason) {
    const std::string_view first = reason.substr(0, reason.find('\n'));
    return first.ends_with("(most recent call last):") ? reason.substr(reason.rfind('\n') + 1) : first;
}

}  // namespace claimgate
