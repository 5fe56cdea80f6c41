#include <algorithm>

#include "base/temporary.hpp"
#include "cli/command.hpp"
#include "cli/import_target.hpp"
#include "cli/shell.hpp"
#include "host/plugin_files.hpp"
#include "import/torch/torch.hpp"
#include "import/tree/naming.hpp"
#include "os/process.hpp"
#include "os/system.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

// As a shell reports a signal.
constexpr int first_signal_status = 128;

class Trace : public Command {
public:
    void declare(Flags& flags) override {
        target_.declare(flags);
        flags.call_each("--keep", "MODULE:NAME",
                        "Also make one case of this function, module or custom op; repeats",
                        [&](const std::string& word) {
                            const auto is_plain = [](unsigned char c) {
                                return std::isalnum(c) != 0 || c >= 0x80 || c == '_' || c == '.' || c == ':';
                            };
                            if (split(word, ':').size() != 2 || !std::ranges::all_of(word, is_plain)) {
                                throw Error(sformat(
                                    "--keep takes MODULE:NAME, as in model:Attention, and not \"{}\"", word));
                            }
                            kept_.push_back(word);
                        });
        flags.values("command", "-- COMMAND", program_, "The program to run, with its arguments");
    }

    std::vector<std::string>* words_after_dashes() override { return &program_; }

    int run() override {
        if (program_.empty()) {
            throw Error("give the program after --, as in: claimgate trace --into graphs -- python train.py");
        }
        const TemporaryFolder folder;
        const fs::path calls = folder.path() / "calls";
        create_folder(calls);
        create_folder(folder.path() / "kept");
        const os::Exit ending = run_recorded(folder.path(), calls);
        const int its_code = ending.signal != 0 ? first_signal_status + ending.signal : ending.status;

        int code = exit_failed;
        const Console errors(stderr);
        const std::string error = errors.styled(Style::Red, "error: ");
        if (!fs::is_empty(calls)) {
            code = target_.add({importing::Input{script() + ": a PyTorch program",
                                                 importing::plain_name(fs::path(script()).stem().string()),
                                                 importing::read_torch_trace(calls)}},
                               "--plugin pytorch" + python_flag());
        } else if (ending.succeeded()) {
            errors.line(error +
                        "the program ran no PyTorch op. Python's -E, -I and -S keep the recorder out.");
        }
        for (const std::string& name : kept_) {
            if (!fs::exists(folder.path() / "kept" / name)) {
                std::fflush(stdout);
                errors.safe_lines(
                    sformat("--keep {}: the program ran no function, module or custom op of that name", name),
                    error);
                code = exit_failed;
            }
        }
        if (!ending.succeeded()) {
            std::fflush(stdout);
            errors.safe_lines(
                sformat("{} {}, so the ops after that point are missing", script(), ending.describe()),
                error);
        }
        return ending.succeeded() ? code : its_code;
    }

private:
    os::Exit run_recorded(const fs::path& folder, const fs::path& calls) const {
        if (os::executable_path().extension() == ".exe") {
            throw Error("`trace` is not built for Windows");
        }
        const std::string recorder = (python_folder() / "tracing").string();
        os::Command command{program_,
                            {{"CLAIMGATE_TRACE_FOLDER", calls.string()},
                             {"CLAIMGATE_TRACE_PYTHONPATH", recorder},
                             {"CLAIMGATE_TRACE_KEEP", join(kept_, " ")}}};
        const auto put_first = [&](const char* variable, const std::string& entry) {
            const auto own = os::environment_variable(variable);
            command.environment[variable] = own ? sformat("{}:{}", entry, *own) : entry;
        };
        put_first("PYTHONPATH", recorder);
        if (const fs::path library = python_folder() / "libclaimgate-trace.so"; fs::exists(library)) {
            // Through a link, since LD_PRELOAD cannot name a path that has a space.
            fs::create_symlink(library, folder / library.filename());
            put_first("LD_PRELOAD", (folder / library.filename()).string());
        }
        return os::run_in_foreground(command);
    }

    std::string script() const {
        const auto file =
            std::ranges::find_if(program_, [](const std::string& word) { return word.ends_with(".py"); });
        return file != program_.end() ? *file : fs::path(program_.front()).filename().string();
    }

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
                                  make<Trace>, "--into graphs -- python train.py"});

}  // namespace
}  // namespace claimgate::cli
