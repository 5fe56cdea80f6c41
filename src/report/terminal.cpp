#include "report/terminal.hpp"

#include "report/summary_text.hpp"

namespace claimgate {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t failures_announced = 20;
constexpr std::size_t unclaimed_listed = 10;

// Not a failure of this run, but worth the same detail.
bool deserves_a_note(const Record& record) {
    using enum Outcome;
    return record.outcome == ClaimBroken || record.outcome == ErroredBeforeAssert ||
           record.outcome == SupportUnknown || record.outcome == WeakComparison ||
           record.outcome == ExpectedFailure;
}

}  // namespace

Terminal::Terminal(RunInfo run, FailureText text, Options options)
    : run_(std::move(run)),
      text_(std::move(text)),
      options_(options),
      console_(stdout, options.colour),
      progress_(stdout, options.progress_bar) {}

void Terminal::progress(double share_done, const Tally& tally) {
    progress_.show(share_done,
                   sformat("{}, {} failed", counted(tally.cases, "case"), with_commas(tally.failures)));
}

void Terminal::add(const Record& record) {
    for (const auto& [name, index] : *text_.models) {
        if (index.cases.contains(record.key) &&
            (run_.selection.model.empty() || run_.selection.model == name)) {
            by_model_[name].add(record);
        }
    }
    if (record.fails) {
        failed_.add(record);
        // A job that is killed at its time limit never prints the summary.
        if (++failures_ <= failures_announced && Clock::now() - start_ > 2s) {
            progress_.hide();
            console_.line(sformat("{} {} {}", console_.styled(Style::Red, info(record.outcome).id),
                                  printable(record.key), printable(record.engine)));
            console_.flush();
        }
    } else if (deserves_a_note(record)) {
        forgiven_.add(record);
    } else if (record.outcome == Outcome::UnclaimedSupport && unclaimed_.size() < unclaimed_listed) {
        unclaimed_.push_back(sformat("{}  {}", record.key, record.engine));
    }
}

void Terminal::finish(const Summary& summary) {
    progress_.hide();
    forgiven_.print(console_, text_, Style::Yellow, "NOTE");
    failed_.print(console_, text_, Style::Red, "FAIL");
    for (const GuardFailure& guard : summary.guards) {
        print_failure(console_, Style::Red, "FAIL", guard.outcome, FailureText::details(guard));
    }
    if (!unclaimed_.empty() && !options_.is_writing) {
        const std::uint64_t all = summary.tally.not_failing.at(Outcome::UnclaimedSupport);
        console_.line();
        console_.line(sformat("{}: supported but unclaimed; --write-support-claims records it",
                              console_.styled(Style::Yellow, "NOTE unclaimed-support")));
        console_.safe_lines(join(unclaimed_, "\n"), "  ", "  ");
        if (all > unclaimed_.size()) {
            console_.line(sformat("  ... and {} more", with_commas(all - unclaimed_.size())));
        }
    }
    print_summary(console_, run_, summary, remarks_, {*text_.models, by_model_});
    console_.flush();
}

}  // namespace claimgate
