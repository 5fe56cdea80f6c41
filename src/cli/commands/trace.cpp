#include "cli/command.hpp"
#include "cli/import_target.hpp"
#include "cli/shell.hpp"
#include "import/torch/tracing.hpp"
#include "import/tree/naming.hpp"
#include "os/system.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

// As a shell reports a signal.
constexpr int first_signal_status = 128;

class TraceCommand : public Command {
public:
    void declare(Flags& flags) override {
        target_.declare(flags);
        flags.values("--keep", "MODULE:NAME", kept_,
                     "Also make one case of this function, module or custom op; repeats");
        flags.values("command", "-- COMMAND", program_, "The program to run, with its arguments");
    }

    std::vector<std::string>* words_after_dashes() override { return &program_; }

    int run() override {
        if (program_.empty()) {
            throw Error("give the program after --, as in: claimgate trace --into graphs -- python train.py");
        }
        importing::Trace trace = importing::trace_program(program_, kept_);
        int code = exit_failed;
        if (trace.findings) {
            const std::string script = importing::script_of(program_);
            code = target_.add({importing::Input{script + ": a PyTorch program",
                                                 importing::plain_name(fs::path(script).stem().string()),
                                                 std::move(*trace.findings), "pytorch" + python_flag()}});
        }
        std::fflush(stdout);
        const Console errors(stderr);
        for (const std::string& fault : trace.faults) {
            errors.safe_lines(fault, errors.styled(Style::Red, "error: "));
        }
        if (const os::Exit& ending = trace.ending; !ending.succeeded()) {
            return ending.signal != 0 ? first_signal_status + ending.signal : ending.status;
        }
        return trace.faults.empty() ? code : exit_failed;
    }

private:
    // The claims must be for the PyTorch that ran.
    std::string python_flag() const {
        const std::string& first = program_.front();
        const bool is_python = fs::path(first).filename().string().starts_with("python");
        return is_python && first != os::environment_variable("CLAIMGATE_PYTHON").value_or("python3")
                   ? " --python " + typed_argument(first)
                   : "";
    }

    ImportTarget target_;
    std::vector<std::string> program_;
    std::vector<std::string> kept_;
};

const Registration trace_command({"trace", "Run a PyTorch program, and add the ops that it ran to a tree",
                                  make<TraceCommand>, "--into graphs -- python train.py"});

}  // namespace
}  // namespace claimgate::cli
