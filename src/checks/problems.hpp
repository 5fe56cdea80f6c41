#pragma once

#include "gate/options.hpp"
#include "results/record.hpp"
#include "results/run_info.hpp"

// Problems and their answers, as files. python/claimgate/checking/problems/ reads them.
namespace claimgate::checks {

struct ProblemOptions {
    std::vector<std::string> settings;  // Each is NAME=VALUE.
    bool is_small = false;
    Allowances allowances;
    FleetOptions fleet;
};

struct Submission {
    std::string problem;
    std::string answer;  // Empty if the folder has none.
};

// Takes two files or two folders. Throws an Error if it finds no problem to answer.
std::vector<Submission> find_submissions(const fs::path& problems, const fs::path& answers,
                                         const ProblemOptions& options);

enum class Judgement { Passed, Failed, NoVerdict };
inline constexpr auto judgements = spell<Judgement>("verdict", "passed", "failed", "no-verdict");

struct Judged {
    Submission submission;
    Judgement judgement = Judgement::NoVerdict;
    std::string obstacle;         // Why it could not be tried.
    std::vector<Record> records;  // Up to the first that did not pass. Each key says which inputs it had.

    std::string json_line() const;
};

// Runs the answer in a worker that no other answer has used.
Judged judge(const Submission& submission, const ProblemOptions& options);

}  // namespace claimgate::checks
