#include "project/sync.hpp"

#include "cli/command.hpp"
#include "cli/tree_run.hpp"
#include "os/system.hpp"
#include "project/accepted_failures.hpp"

namespace claimgate::cli {
namespace {

class Sync : public Command {
public:
    void declare(Flags& flags) override {
        flags.toggle("--check", options_.only_checks,
                     "Write nothing, and fail if the tree does not match the manifest");
        flags.toggle("--claim", claims_, "Then run the engines, and claim each case that holds");
        flags.value("--accept-failures", "REASON", reason_,
                    "Claim, and write an expected failure for each that fails today");
        flags.toggle("--allow-removals", request_.flags.gate.allow_removals,
                     "Also remove the claims that are declined");
        flags.value("--model", "NAME", options_.model, "Only this model or program");
        request_.flags.declare_engines(flags);
        request_.flags.declare_checks(flags);
    }

    int run() override {
        const std::optional<Manifest> manifest = Manifest::of_current_folder();
        if (!manifest) {
            throw Error(sformat("there is no {} here or in a folder above; `claimgate init MODEL` writes one",
                                manifest_file_name));
        }
        settle_options(*manifest);
        const project::Synced synced = project::sync_tree(*manifest, options_, console_);
        // Claims are written even so, since those that hold are worth keeping.
        const int code = claims_ ? claim(manifest->tree) : exit_passed;
        if (!synced.unexcused.empty()) {
            print_unexcused(synced.unexcused);
            return exit_failed;
        }
        if (options_.only_checks) {
            console_.line(synced.is_changed
                              ? console_.styled(Style::Red, "FAILED") +
                                    ": the tree does not match the manifest; run `claimgate sync --claim`"
                              : console_.styled(Style::Green, "PASSED") + ": the tree matches the manifest" +
                                    (synced.excused > 0
                                         ? sformat("; {} unchecked", counted(synced.excused, "op"))
                                         : ""));
            return synced.is_changed ? exit_failed : exit_passed;
        }
        return code;
    }

private:
    void settle_options(const Manifest& manifest) {
        FleetOptions& fleet = request_.flags.fleet;
        claims_ = claims_ || reason_;
        if (options_.only_checks && claims_) {
            throw Error("--check writes nothing, so it cannot go with --claim or --accept-failures");
        }
        if (request_.flags.gate.allow_removals && !claims_) {
            throw Error("--allow-removals needs --claim");
        }
        if (reason_ && (trim(*reason_).empty() || fleet.config)) {
            throw Error(
                "--accept-failures needs a reason, and writes into the tree, so it cannot go with --config");
        }
        if (claims_ && manifest.engines.empty() && fleet.articles.empty()) {
            throw Error({manifest.file.string()}, "there is no [[engine]], so nothing can be claimed");
        }
        options_.python = fleet.python;
        request_.guards.writes_claims = claims_;
        request_.flags.gate.selection.model = options_.model;
    }

    int claim(const fs::path& tree) {
        request_.settle(tree);
        console_.flush();
        if (reason_) {
            os::catch_interrupts();
            project::accept_failures(tree, Fleet(request_.flags.fleet), request_.flags.gate, *reason_,
                                     console_);
        } else {
            request_.advice_on_failures =
                "To keep today's failures as expected ones, run `claimgate sync --accept-failures REASON`.";
        }
        return request_.run(tree);
    }

    void print_unexcused(const std::vector<std::string>& ops) const {
        std::set<std::string> quoted;
        std::ranges::transform(ops, std::inserter(quoted, quoted.end()), toml_string);
        console_.line("If these ops may stay unchecked, add this to the manifest:");
        console_.safe_lines(sformat("[[unchecked]]\nops = [{}]\nreason = \"\"", join(quoted, ", ")), "  ",
                            "  ");
        console_.line(sformat("{}: {} can have no case", console_.styled(Style::Red, "FAILED"),
                              counted(quoted.size(), "op")));
    }

    project::SyncOptions options_;
    TreeRunRequest request_;
    bool claims_ = false;
    std::optional<std::string> reason_;
    const Console console_{stdout};
};

const Registration sync_command({"sync", "Make the tree match the manifest, and claim what works", make<Sync>,
                                 "--claim"});

}  // namespace
}  // namespace claimgate::cli
