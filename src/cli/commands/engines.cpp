#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "os/system.hpp"
#include "report/summary_text.hpp"

namespace claimgate::cli {
namespace {

void print_plugin(const Console& out, const PluginInfo& plugin) {
    out.line(out.styled(Style::Bold, printable(describe(plugin))));
    out.safe_lines(plugin.file, "  ");
    std::vector<std::vector<std::string>> rows{{"engine", "arch", "platform", "device"}};
    for (const EngineInfo& engine : plugin.engines) {
        std::string device =
            engine.device.empty() ? "the CPU" : sformat("{} ({})", engine.device, engine.raw_arch);
        if (engine.memory_bytes != 0) {
            device += ", " + byte_size(static_cast<double>(engine.memory_bytes));
        }
        rows.push_back({engine.name, engine.arch(), std::string(os::platform()), device});
    }
    out.table(rows, rows.front().size());
}

class Engines : public Command {
public:
    void declare(Flags& flags) override { declare_plugins(flags, options_); }

    int run() override {
        const Fleet fleet(options_);
        const Console out(stdout);
        for (const auto& plugin : fleet.plugins()) {
            print_plugin(out, plugin->info());
        }
        for (const AbsentPlugin& plugin : fleet.absent()) {
            out.line(out.styled(Style::Bold, printable(fs::path(plugin.file).stem().string())) +
                     " is not available here");
            out.safe_lines(plugin.reason, "  ", "  ");
        }
        if (fleet.engines().empty()) {
            out.line("No engine is loaded.");
        }
        return fleet.engines().empty() ? exit_failed : exit_passed;
    }

private:
    FleetOptions options_;
};

const Registration engines({"engines", "Show the plugins, their libraries, engines and archs",
                            make<Engines>});

}  // namespace
}  // namespace claimgate::cli
