#include "checks/problems.hpp"

#include "checks/recorded_check.hpp"
#include "gate/ladder.hpp"
#include "programs/program.hpp"

namespace claimgate::checks {
namespace {

json::Writer request_about(std::string_view verb, const fs::path& problem, const fs::path& answer) {
    json::Writer request;
    request.begin_object().field("service", "problems").field("do", verb);
    request.field("problem", to_hex(problem.string())).field("answer", to_hex(answer.string()));
    return request;
}

// One answer, on each of its problem's checks in turn.
class Examiner {
public:
    Examiner(const Submission& submission, const ProblemOptions& options)
        : options_(options), judged_{submission} {}

    Judged run() && {
        try {
            for (std::int64_t index = 0; index < count_ && passes(index); ++index) {
            }
        } catch (const Interrupted&) {
            throw;
        } catch (const importing::PackageIsMissing&) {
            throw;
        } catch (const Error& error) {
            judged_.judgement = Judgement::NoVerdict;
            judged_.obstacle = error.what();
        }
        return std::move(judged_);
    }

private:
    Record try_check(std::int64_t index) {
        json::Writer request = request_about("record", judged_.submission.problem, judged_.submission.answer);
        request.field("index", index)
            .field("settings", options_.settings)
            .field("is_small", options_.is_small);
        request.field("allow", allowance_names.of_all(options_.allowances))
            .field("shares_weights", shares_weights_);
        request.field("device_index", options_.fleet.device_index);
        const importing::PythonHelper::Reply reply =
            programs::borrow_python(options_.fleet.python)->ask(request);
        count_ = reply.document.root()["count"].integer();
        is_optional_ = reply.document.root().flag("is_optional");

        const RecordedCheck check(reply);
        Case subject = check.as_case();
        subject.key = reply.document.root().text("title");
        if (!fleet_) {
            FleetOptions own = options_.fleet;
            own.articles = {"pinned"};
            own.only_engines = {reply.document.root().text("engine")};
            fleet_.emplace(own);
        }
        GateOptions gate;
        gate.verification.python = options_.fleet.python;
        Ladder ladder(*fleet_, gate);
        const Ladder::Subject& added = ladder.add(std::move(subject));
        ladder.query();
        ladder.climb();
        return added.attempts.front().record();
    }

    bool passes(std::int64_t index) {
        Record record = try_check(index);
        // The answer's weights are not laid out as the problem's, so each must keep its own.
        if (record.outcome == Outcome::Declined && std::exchange(shares_weights_, false)) {
            record = try_check(index);
        }
        const bool is_to_blame = is_fault_of_engine(record.outcome) || record.outcome == Outcome::Declined;
        const bool has_passed = record.outcome == Outcome::Passed;
        if (has_passed || is_to_blame || !is_optional_) {
            judged_.judgement =
                has_passed ? Judgement::Passed : (is_to_blame ? Judgement::Failed : Judgement::NoVerdict);
            judged_.records.push_back(std::move(record));
        }
        return judged_.judgement == Judgement::Passed;
    }

    const ProblemOptions& options_;
    Judged judged_;
    std::optional<Fleet> fleet_;
    std::int64_t count_ = 1;
    bool shares_weights_ = true;
    bool is_optional_ = false;  // The latest check's inputs may be outside the problem's domain.
};

}  // namespace

std::vector<Submission> find_submissions(const fs::path& problems, const fs::path& answers,
                                         const ProblemOptions& options) {
    for (const fs::path& path : {problems, answers}) {
        if (!fs::exists(path)) {
            throw Error({path.string()}, "no such file or folder");
        }
    }
    json::Writer request = request_about("find", problems, answers);
    const importing::PythonHelper::Reply reply = programs::borrow_python(options.fleet.python)->ask(request);
    std::vector<Submission> found;
    for (const json::Value& pair : reply.document.root()["pairs"].items()) {
        found.push_back({from_hex(pair.text("problem")), from_hex(pair.text("answer"))});
    }
    return found;
}

Judged judge(const Submission& submission, const ProblemOptions& options) {
    if (submission.answer.empty()) {
        return {submission, Judgement::Failed, "the folder has no answer to it"};
    }
    return Examiner(submission, options).run();
}

std::string Judged::json_line() const {
    json::Writer out;
    out.begin_object()
        .field("format", "claimgate_check/1")
        .field("problem", submission.problem)
        .field("answer", submission.answer);
    out.field("verdict", judgements[judgement]);
    out.field("reason", obstacle.empty() && !records.empty() ? records.back().reason : obstacle)
        .key("checks")
        .begin_array();
    for (const Record& record : records) {
        out.begin_object().field("inputs", record.key).field("arch", record.target.arch);
        write_verdict(out, record.outcome, record.reason, record.checks);
        out.end_object();
    }
    return out.end_array().end_object().line();
}

}  // namespace claimgate::checks
