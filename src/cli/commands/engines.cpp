#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "gate/configuration.hpp"
#include "gate/plugin_check.hpp"
#include "host/fleet.hpp"
#include "host/targets.hpp"
#include "os/system.hpp"
#include "report/summary_text.hpp"
#include "verify/gpu_reference.hpp"

namespace claimgate::cli {
namespace {

void print_plugin(const Console& out, const PluginInfo& plugin) {
    out.line(out.styled(Style::Bold, printable(describe(plugin))));
    out.safe_lines(plugin.file, "  ");
    std::vector<std::vector<std::string>> rows{{"engine", "arch", "platform", "device"}};
    for (const EngineInfo& engine : plugin.engines) {
        std::string device = engine.device.empty() ? std::string(trim("the CPU " + engine.cpu_in_family()))
                                                   : sformat("{} ({})", engine.device, engine.raw_arch);
        device = engine.is_described ? "described, not present" : device;
        if (engine.memory_bytes != 0) {
            device += ", " + byte_size(static_cast<double>(engine.memory_bytes));
        }
        rows.push_back({engine.name, engine.arch(), std::string(os::platform()), device});
    }
    out.table(rows, rows.front().size());
}

int print_check(const Console& out, const std::vector<RuleResult>& results) {
    std::size_t broken = 0;
    std::size_t not_checked = 0;
    for (const RuleResult& result : results) {
        if (!result.breaches.empty()) {
            ++broken;
            out.line(out.styled(Style::Red, "BROKEN       ") + result.rule);
        } else if (!result.not_checked.empty()) {
            ++not_checked;
            out.line(out.styled(Style::Yellow, "not checked  ") +
                     sformat("{}: {}", result.rule, result.not_checked));
        } else {
            out.line(out.styled(Style::Green, "kept         ") + result.rule);
        }
        for (const std::string& breach : result.breaches) {
            out.safe_lines(breach, "             - ", "               ");
        }
    }
    out.line(sformat("\n{}: {} kept, {} broken, {} not checked{}", broken > 0 ? "FAILED" : "PASSED",
                     counted(results.size() - broken - not_checked, "rule"), broken, not_checked,
                     broken > 0 ? "; see docs/writing-an-engine.md#the-rules" : ""));
    return broken > 0 ? exit_failed : exit_passed;
}

class Engines : public Command {
public:
    void declare(Flags& flags) override {
        flags.value("--check", "PLUGIN", checked_, "Try this plugin against the rules of the plugin ABI");
        flags.value("--save-target", "FILE", saved_target_, "Describe the GPU that is here, for --target");
        declare_plugins(flags, options_);
    }

    int run() override { return checked_ ? check() : list(); }

private:
    int check() {
        if (!options_.articles.empty()) {
            throw Error("--check names the one plugin to try; leave out --plugin");
        }
        options_.articles = {*checked_};
        return print_check(Console(stdout), check_plugin(options_));
    }

    int list() {
        follow_manifest(options_, std::nullopt);
        const Fleet fleet(options_);
        load_configs(fleet);  // Only to report a fault in it.
        if (saved_target_) {
            std::vector<EngineInfo> engines(fleet.engines().size());
            std::ranges::transform(fleet.engines(), engines.begin(), &Engine::info);
            replace_file(*saved_target_, saved_description(engines));
        }
        const Console out(stdout);
        for (const auto& plugin : fleet.plugins()) {
            print_plugin(out, plugin->info());
        }
        for (const AbsentPlugin& plugin : fleet.absent()) {
            out.line(out.styled(Style::Bold, printable(fs::path(plugin.file).stem().string())) +
                     " is not available here");
            out.safe_lines(plugin.reason, "  ", "  ");
        }
        if (options_.articles.empty()) {
            out.line(out.styled(Style::Bold, "GPU reference"));
            out.safe_lines(describe_gpu_reference(
                               {.mode = VerificationMode::Gpu, .device_index = options_.device_index}),
                           "  ", "  ");
        }
        if (fleet.engines().empty()) {
            out.line("No engine is loaded.");
        }
        return fleet.engines().empty() ? exit_failed : exit_passed;
    }

    std::optional<std::string> checked_;
    std::optional<fs::path> saved_target_;
    FleetOptions options_;
};

const Registration engines_command({"engines",
                                    "Show the plugins, their libraries, engines and archs, or check one",
                                    make<Engines>, "--plugin onednn"});

}  // namespace
}  // namespace claimgate::cli
