#pragma once

#include <chrono>

#include "report/failure_groups.hpp"
#include "report/progress.hpp"
#include "results/sink.hpp"

namespace claimgate {

// What a person reads: progress, then the failures by cause, then what was checked and what was not.
class Terminal : public Sink {
public:
    struct Options {
        std::optional<bool> colour;
        bool progress_bar = true;
        bool is_writing = false;
    };

    Terminal(RunInfo run, FailureText text, Options options);

    void progress(double share_done, const Tally& tally);
    void add(const Record& record) override;
    // Lines for just before the verdict.
    void remark(std::string text) { remarks_.push_back(std::move(text)); }
    void finish(const Summary& summary) override;

private:
    using Clock = std::chrono::steady_clock;

    RunInfo run_;
    FailureText text_;
    Options options_;
    Console console_;
    Progress progress_;
    Clock::time_point start_ = Clock::now();
    std::map<std::string, Tally> by_model_;
    std::uint64_t failures_ = 0;
    FailureGroups failed_;
    FailureGroups forgiven_;
    std::vector<std::string> unclaimed_;
    std::vector<std::string> remarks_;
};

}  // namespace claimgate
