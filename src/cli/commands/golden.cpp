#include "verify/golden.hpp"

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/verification_flags.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

using enum GoldenResult::Status;

class Golden : public Command {
public:
    void declare(Flags& flags) override {
        tree_.declare(flags);
        declare_selection(flags, options_.selection);
        declare_sdpa_meaning(flags, options_.verification);
    }

protected:
    using Action = void(const fs::path&, const GoldenOptions&, const GoldenSink&);

    // `done` is what happened to a case that went well, such as "written".
    int perform(Action& action, std::string_view done) {
        const Console out(stdout);
        std::map<GoldenResult::Status, std::uint64_t> counts;
        std::map<std::string, std::uint64_t> passed_over;
        action(tree_.get(), options_, [&](const GoldenResult& result) {
            ++counts[result.status];
            if (result.status == Kept || result.status == Skipped) {
                ++passed_over[result.reason];
                return;
            }
            const std::string lead =
                result.status == Failed ? out.styled(Style::Red, "FAILED") : std::string(done);
            out.line(sformat("{} {}", lead, printable(result.key)));
            if (!result.reason.empty()) {
                out.safe_lines(result.reason, "  ", "  ");
            }
            out.flush();
        });
        out.line(sformat("{} {}, {} failed, {} not {}", counted(counts[Done], "case"), done,
                         with_commas(counts[Failed]), with_commas(counts[Kept] + counts[Skipped]), done));
        for (const auto& [reason, count] : passed_over) {
            out.safe_lines(sformat("{:>9}  {}", with_commas(count), reason));
        }
        const bool did_nothing = counts[Done] + counts[Kept] + counts[Failed] == 0;
        if (did_nothing) {
            out.line(sformat("{} nothing could be {}", out.styled(Style::Red, "FAILED"), done));
        }
        return did_nothing || counts[Failed] > 0 ? exit_failed : exit_passed;
    }

    GoldenOptions& options() { return options_; }

private:
    TreeArgument tree_;
    GoldenOptions options_;
};

class Write : public Golden {
public:
    void declare(Flags& flags) override {
        Golden::declare(flags);
        flags.toggle("--overwrite", options().overwrite, "Replace data that is already there");
    }

    int run() override { return perform(write_golden, "written"); }
};

class Check : public Golden {
public:
    void declare(Flags& flags) override {
        Golden::declare(flags);
        declare_tolerances(flags, options().verification);
        flags
            .value("--python", "PATH", options().verification.python,
                   "The interpreter with the onnx package (default: python3)")
            .environment("CLAIMGATE_PYTHON");
    }

    int run() override { return perform(check_golden, "checked"); }
};

const Registration golden_command({"golden", "Write or check stored inputs and outputs"});
const Registration golden_write_command({"golden write",
                                         "Store each full case's inputs and the reference's outputs",
                                         make<Write>, "graphs"});
const Registration golden_check_command({"golden check", "Check stored outputs against the reference",
                                         make<Check>, "graphs"});

}  // namespace
}  // namespace claimgate::cli
