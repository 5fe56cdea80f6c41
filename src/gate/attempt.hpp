#pragma once

#include "catalog/case.hpp"
#include "gate/options.hpp"
#include "host/fleet.hpp"
#include "results/record.hpp"

namespace claimgate {

struct Verification;

// One engine's way up the ladder on one case: takes what happened at each rung, and decides the outcome.
// It does no work itself.
class Attempt {
public:
    Attempt(Record start, const Case& subject, const Engine& engine, const GateOptions& options,
            bool has_sidecar);

    // These are called in the order of the ladder.
    void take_query(const Answer& answer, const Verdict& verdict);
    // After the query. An engine that is not `chosen` stays on the first rung.
    void decide_to_climb(bool chosen);
    void take_build(const Answer& answer);
    void take_verification(Verification result);

    // The rung that it is waiting to try, if it has not ended.
    std::optional<Level> next_rung() const;
    bool is_accepted() const { return record_.support == Support::Supported; }
    bool exact_on_integers() const { return exact_on_integers_; }

    // What the engine said to the query, and at the last rung that was tried.
    Status query_status() const { return query_status_; }
    Status last_status() const { return last_status_; }

    const Record& record() const& { return record_; }
    Record record() && { return std::move(record_); }

private:
    bool end_if_it_died(const Answer& answer, Status status);
    void clear_rung();
    void stop_if_asked();
    void end_declined();
    void end(Outcome outcome, Held held = Held::No);
    void succeed(Held held);
    std::optional<std::string> reason_to_skip() const;

    Record record_;
    const Case* case_;
    const Engine* engine_;
    const GateOptions* options_;
    bool has_sidecar_;
    Status query_status_ = Status::Error;
    Status last_status_ = Status::Error;
    bool exact_on_integers_ = true;
    bool ended_ = false;
};

}  // namespace claimgate
