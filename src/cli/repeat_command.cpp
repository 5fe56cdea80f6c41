#include "cli/repeat_command.hpp"

#include "cli/command.hpp"
#include "cli/shell.hpp"
#include "cli/verification_flags.hpp"
#include "os/system.hpp"

namespace claimgate::cli {
namespace {

// Variables that choose an arch, a device or a plugin, and that people set for one command only.
constexpr std::array steering_variables{"ONEDNN_MAX_CPU_ISA",   "DNNL_MAX_CPU_ISA",  "HIP_VISIBLE_DEVICES",
                                        "CUDA_VISIBLE_DEVICES", "HIPDNN_PLUGIN_DIR", "CLAIMGATE_PLUGIN_DIR",
                                        "ATEN_CPU_CAPABILITY"};

}  // namespace

std::vector<std::string> arguments_for(const FleetOptions& options, const FleetOptions& defaults) {
    std::vector<std::string> arguments;
    const auto add = [&](const char* flag, const auto& value) {
        arguments.insert(arguments.end(), {flag, sformat("{}", value)});
    };
    for (const std::string& article : options.articles) {
        add("--plugin", article);
    }
    for (const std::string& engine : options.only_engines) {
        add("--only-engine", engine);
    }
    for (const fs::path& library : options.libraries) {
        add("--engine-library", library.string());
    }
    for (const std::string& option : options.engine_options) {
        add("--engine-option", option);
    }
    for (const std::string& target : options.targets) {
        add("--target", target);
    }
    if (options.arch_family) {
        add("--arch-family", *options.arch_family);
    }
    if (options.python && options.python != os::environment_variable("CLAIMGATE_PYTHON")) {
        add("--python", *options.python);
    }
    if (options.config) {
        add("--config", options.config->string());
    }
    if (options.device_index != defaults.device_index) {
        add("--device-index", options.device_index);
    }
    if (options.threads != defaults.threads) {
        add("--engine-threads", options.threads);
    }
    if (options.timeout_seconds != defaults.timeout_seconds) {
        add("--timeout", options.timeout_seconds);
    }
    return arguments;
}

FailureText failure_text_for(const fs::path& tree, const FleetOptions& fleet,
                             const std::vector<std::string>& verification_flags) {
    std::string program;
    for (const char* name : steering_variables) {
        if (const auto value = os::environment_variable(name)) {
            program += typed_assignment(name, *value);
        }
    }
    program += typed_program(program_name());
    std::string flags = typed_argument(tree.string());
    for (const auto& arguments : {arguments_for(fleet), verification_flags}) {
        for (const std::string& argument : arguments) {
            flags += ' ' + typed_argument(argument);
        }
    }
    std::vector<Error> told_elsewhere;
    return {tree,
            [program, flags](std::string_view command, const Record& record) {
                const std::string engine =
                    record.engine.empty() ? "" : " --engine " + typed_argument(record.engine);
                // A sweep that did not load has no case to name.
                const std::string filter = record.test_name + (record.test_name.ends_with('.') ? "*" : "");
                return sformat("{} {} {}{} --filter={}", program, command, flags, engine,
                               typed_argument(filter));
            },
            std::make_shared<Models>(read_models(tree, disk(), told_elsewhere))};
}

}  // namespace claimgate::cli
