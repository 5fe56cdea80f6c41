#include <chrono>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/gate_flags.hpp"
#include "gate/configuration.hpp"
#include "os/system.hpp"
#include "report/progress.hpp"
#include "search/generate/variation.hpp"
#include "search/reproducer.hpp"
#include "search/search_report.hpp"

namespace claimgate::cli {
namespace {

constexpr double default_seconds = 60;
constexpr int most_nodes = 1000;
// The graphs are small, and shrinking a hang waits this long many times.
constexpr double default_timeout = 10;
constexpr double timeout_for_programs = 120;  // A compiler may take a minute over its first.

class Explore : public Command {
public:
    Explore() { flags_.fleet.timeout_seconds = default_timeout; }

    void declare(Flags& flags) override {
        flags.value("--into", "DIR", options_.into, "Where one bundle for each cause of failure goes")
            .required();
        flags.call_each(
            "--op", "NAME", "Only graphs that start with this op, such as Matmul, conv or relu; repeats",
            [&](const std::string& word) {
                std::ranges::copy(search::families_named(word), std::back_inserter(options_.families));
            });
        flags.value("--nodes", "N", nodes_, "Try ONNX models and PyTorch programs of about N nodes instead");
        flags.call_each("--dtype", "TYPE", "Only this type: float, half, bfloat16 or double; repeats",
                        [&](const std::string& word) {
                            using enum DataType;
                            const std::optional<DataType> type = data_types.find(word);
                            if (type != Float && type != Half && type != BFloat16 && type != Double) {
                                throw Error(sformat(
                                    "--dtype takes float, half, bfloat16 or double, and not \"{}\"", word));
                            }
                            options_.types.push_back(*type);
                        });
        flags.value("--near", "TREE", near_, "Vary the cases of this tree instead");
        declare_selection(flags, flags_.gate.selection);
        flags.value("--seconds", "N", seconds_, "How long to go on (default 60)");
        flags.value("--count", "N", count_, "How many graphs to try, which makes a run repeatable");
        flags.value("--seed", "N", seed_, "Default 1");
        flags.toggle("--keep-all", options_.keeps_all, "Also write every graph that was tried");
        flags_.declare_engines(flags);
        flags_.declare_checks(flags);
    }

    int run() override {
        settle_options();
        os::catch_interrupts();
        const Fleet fleet(flags_.fleet);
        flags_.gate.configs = load_configs(fleet, near_);
        for (const auto& plugin : fleet.plugins()) {
            console_.safe_lines(describe(plugin->info()));
        }
        search::Explorer explorer(fleet, flags_.gate, options_);
        explore(explorer);

        const search::Coverage::Counts& all = explorer.coverage().all;
        for (const search::Cause& cause : explorer.causes()) {
            search::print_shrunk(
                console_, cause.example, counted(cause.failures, "failure"), cause.bundle,
                search::write_reproducer(cause.example, cause.bundle, flags_.gate.verification.python));
        }
        search::print_coverage(console_, explorer.coverage());
        const bool passes = all.failed == 0 && all.verified > 0;
        console_.line(
            sformat("{}: {} of {} verified{}, in {:.0f} s. To repeat it: --seed {} --count {}",
                    passes ? console_.styled(Style::Green, "PASSED") : console_.styled(Style::Red, "FAILED"),
                    with_commas(all.verified), counted(all.tried, "graph"),
                    all.failed == 0 ? ""
                                    : sformat("; {} failed, of {}", with_commas(all.failed),
                                              counted(explorer.causes().size(), "cause")),
                    elapsed(), seed_, all.tried));
        return passes ? exit_passed : exit_failed;
    }

private:
    void settle_options() {
        flags_.settle(near_);
        if (near_ && !options_.families.empty()) {
            throw Error("--op and --near exclude each other; narrow the tree with --filter");
        }
        if ((nodes_ && (near_ || !options_.families.empty())) || (near_ && !options_.types.empty())) {
            throw Error("--nodes goes with neither --op nor --near, and --dtype does not go with --near");
        }
        if (nodes_ > most_nodes) {
            throw Error(sformat("--nodes takes at most {}", most_nodes));
        }
        options_.nodes = nodes_.value_or(0);
        if (nodes_ && flags_.fleet.timeout_seconds == default_timeout) {
            flags_.fleet.timeout_seconds = timeout_for_programs;
        }
        if (near_) {
            options_.near = search::cases_to_vary(discover(*near_), flags_.gate.selection);
        } else if (options_.families.empty()) {
            options_.families.assign(search::all_families().begin(), search::all_families().end());
        }
        options_.seed = seed_;
        if (seconds_ || !count_) {
            const std::chrono::duration<double> limit(std::min(seconds_.value_or(default_seconds), 1e9));
            options_.deadline = start_ + std::chrono::duration_cast<Deadline::duration>(limit);
        }
    }

    double elapsed() const {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

    void explore(search::Explorer& explorer) const {
        const search::Coverage::Counts& all = explorer.coverage().all;
        const std::uint64_t count =
            count_ ? static_cast<std::uint64_t>(*count_) : std::numeric_limits<std::uint64_t>::max();
        Progress progress(stdout);
        while (all.tried < count && Deadline::clock::now() < options_.deadline) {
            explorer.run_round(count - all.tried);
            const double of_time =
                elapsed() / std::chrono::duration<double>(options_.deadline - start_).count();
            progress.show(std::max(of_time, static_cast<double>(all.tried) / static_cast<double>(count)),
                          sformat("{}, {} verified, {} of failure", counted(all.tried, "graph"),
                                  with_commas(all.verified), counted(explorer.causes().size(), "cause")));
        }
    }

    GateFlags flags_;
    search::ExploreOptions options_;
    std::optional<fs::path> near_;
    std::optional<double> seconds_;
    std::optional<int> count_;
    std::optional<int> nodes_;
    int seed_ = 1;
    const Console console_{stdout};
    const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

const Registration explore_command({"explore",
                                    "Try random graphs on the engines, and keep one small case of each bug",
                                    make<Explore>, "--plugin onednn --seconds 60 --into found"});

}  // namespace
}  // namespace claimgate::cli
