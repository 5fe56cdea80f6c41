#include "import/torch/tracing.hpp"

#include <algorithm>

#include "base/temporary.hpp"
#include "host/plugin_files.hpp"
#include "import/torch/torch.hpp"
#include "os/system.hpp"

namespace claimgate::importing {
namespace {

os::Command with_recorder(const std::vector<std::string>& program, const std::vector<std::string>& kept,
                          const fs::path& folder) {
    const std::string recorder = (python_folder() / "tracing").string();
    os::Command command{program,
                        {{"CLAIMGATE_TRACE_FOLDER", (folder / "calls").string()},
                         {"CLAIMGATE_TRACE_PYTHONPATH", recorder},
                         {"CLAIMGATE_TRACE_KEEP", join(kept, " ")}}};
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
    return command;
}

void check_kept_name(const std::string& word) {
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 || c >= 0x80 || c == '_' || c == '.' || c == ':';
    };
    if (split(word, ':').size() != 2 || !std::ranges::all_of(word, is_plain)) {
        throw Error(sformat("--keep takes MODULE:NAME, as in model:Attention, and not \"{}\"", word));
    }
}

}  // namespace

Trace trace_program(const std::vector<std::string>& command, const std::vector<std::string>& kept) {
    if (os::executable_path().extension() == ".exe") {
        throw Error("`trace` is not built for Windows");
    }
    std::ranges::for_each(kept, check_kept_name);
    const TemporaryFolder folder;
    const fs::path calls = folder.path() / "calls";
    create_folder(calls);
    create_folder(folder.path() / "kept");
    Trace trace{os::run_in_foreground(with_recorder(command, kept, folder.path()))};
    if (!fs::is_empty(calls)) {
        trace.findings = read_torch_trace(calls);
    } else if (trace.ending.succeeded()) {
        trace.faults.emplace_back(
            "the program ran no PyTorch op. Python's -E, -I and -S keep the recorder out.");
    }
    for (const std::string& name : kept) {
        if (!fs::exists(folder.path() / "kept" / name)) {
            trace.faults.push_back(
                sformat("--keep {}: the program ran no function, module or custom op of that name", name));
        }
    }
    if (!trace.ending.succeeded()) {
        trace.faults.push_back(sformat("{} {}, so the ops after that point are missing", script_of(command),
                                       trace.ending.describe()));
    }
    return trace;
}

std::string script_of(const std::vector<std::string>& command) {
    const auto file =
        std::ranges::find_if(command, [](const std::string& word) { return word.ends_with(".py"); });
    return file != command.end() ? *file : fs::path(command.front()).filename().string();
}

}  // namespace claimgate::importing
