#include "base/in_order.hpp"
#include "checks/problems.hpp"
#include "checks/recorded_check.hpp"
#include "cli/command.hpp"
#include "os/system.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

using checks::Judgement;

class CheckAnswers : public Command {
public:
    void declare(Flags& flags) override {
        flags
            .value("problem", "PROBLEM", problem_,
                   "A KernelBench file or a definition.json, or a folder of them")
            .required();
        flags
            .value("answer", "ANSWER", answer_,
                   "Its answer, or a folder of them. It runs with your rights: this is no sandbox")
            .required();
        flags.call_each("--set", "NAME=VALUE", "Change one of the problem's sizes; repeats",
                        [&](const std::string& word) {
                            if (word.find('=') == std::string::npos) {
                                throw Error(sformat("\"{}\" is not NAME=VALUE", word));
                            }
                            options_.settings.push_back(word);
                        });
        flags.toggle("--small", options_.is_small, "Choose sizes that a CPU can judge in seconds");
        flags.call_each("--allow", "ALLOWANCE",
                        "Let the answer trade accuracy for speed, as with tf32; repeats",
                        [&](const std::string& word) {
                            if (!allowance_names.find(word)) {
                                throw Error(allowance_names.unknown(word));
                            }
                            options_.allowances.insert(*allowance_names.find(word));
                        });
        flags.value("--json", "FILE", json_, "Write each verdict as a line of JSON");
        flags.value("--jobs", "N", jobs_, "How many answers are checked at once (default 1)");
        flags
            .value("--python", "PATH", options_.fleet.python,
                   "The interpreter that has PyTorch (default: python3)")
            .environment("CLAIMGATE_PYTHON");
        flags.value("--device-index", "N", options_.fleet.device_index,
                    "The GPU to use, if there is any (default 0)");
        flags.value("--timeout", "SECONDS", options_.fleet.timeout_seconds,
                    "The limit for loading an answer, and for each call of it (default 300)");
    }

    int run() override {
        os::catch_interrupts();
        const std::vector<checks::Submission> all = checks::find_submissions(problem_, answer_, options_);
        std::optional<FileWriter> file;
        if (json_) {
            file.emplace(*json_);
        }
        run_in_order(all.size(), std::max(jobs_, 1), [&](std::size_t index) -> std::vector<Task> {
            return {[&, index]() -> Delivery {
                return [&, index, judged = checks::judge(all[index], options_)] {
                    print(judged, sformat("[{}/{}]", index + 1, all.size()));
                    if (file) {
                        file->write(judged.json_line());
                        file->flush();
                    }
                };
            }};
        });
        console_.line();
        for (const auto& [note, count] : notes_) {
            console_.safe_lines(sformat("{} {}", counted(count, "answer"), note));
        }
        const bool passes = counts_[Judgement::Passed] == all.size();
        console_.line(sformat(
            "{}: {} of {} passed{}; {} failed, and {} had no verdict",
            passes ? console_.styled(Style::Green, "PASSED") : console_.styled(Style::Red, "FAILED"),
            with_commas(counts_[Judgement::Passed]), counted(all.size(), "answer"),
            options_.is_small || !options_.settings.empty() ? ", at other sizes than the problems' own" : "",
            with_commas(counts_[Judgement::Failed]), with_commas(counts_[Judgement::NoVerdict])));
        return passes ? exit_passed : exit_failed;
    }

private:
    void print(const checks::Judged& judged, const std::string& progress) {
        constexpr std::array styles{Style::Green, Style::Red, Style::Yellow};
        ++counts_[judged.judgement];
        const auto& [problem, answer] = judged.submission;
        console_.line(sformat("{} {} {}", progress,
                              console_.styled(styles.at(static_cast<std::size_t>(judged.judgement)),
                                              checks::judgements[judged.judgement]),
                              printable(answer.empty() ? problem : answer)));
        if (!judged.obstacle.empty()) {
            console_.safe_lines(judged.obstacle, "  ", "  ");
        } else if (judged.judgement != Judgement::Passed) {
            const Record& record = judged.records.back();
            const std::string_view label = record.outcome == Outcome::SupportUnknown
                                               ? "the answer does not load"
                                               : info(record.outcome).label;
            console_.safe_lines(
                trim(sformat("{}, at {}\n{}\n{}", label, record.key, record.reason, record.output)), "  ",
                "  ");
        } else {
            std::set<std::string> own;
            for (const Record& record : judged.records) {
                std::ranges::move(checks::told(record.checks), std::inserter(own, own.end()));
            }
            for (const std::string& note : own) {
                ++notes_[note];
            }
        }
        console_.flush();
    }

    fs::path problem_;
    fs::path answer_;
    std::optional<fs::path> json_;
    int jobs_ = 1;
    checks::ProblemOptions options_;
    Console console_{stdout};
    std::map<Judgement, std::size_t> counts_;
    std::map<std::string, std::size_t> notes_;  // Of the answers that passed.
};

const Registration check_command(
    {"check", "Check a kernel against a problem of KernelBench, SOL-ExecBench or FlashInfer-Bench",
     make<CheckAnswers>, "level1/23_Softmax.py answer.py --small"});

}  // namespace
}  // namespace claimgate::cli
