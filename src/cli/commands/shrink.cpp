#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "cli/gate_flags.hpp"
#include "gate/configuration.hpp"
#include "os/system.hpp"
#include "search/reproducer.hpp"
#include "search/search_report.hpp"
#include "search/shrink/shrink_tree.hpp"

namespace claimgate::cli {
namespace {

class Shrink : public Command {
public:
    void declare(Flags& flags) override {
        tree_.declare(flags);
        flags.value("--into", "DIR", into_, "Where the small bundles go").required();
        declare_selection(flags, flags_.gate.selection);
        flags_.declare_engines(flags);
        flags_.declare_checks(flags);
    }

    int run() override {
        flags_.settle(tree_.get());
        const Discovery tree = discover(tree_.get());
        os::catch_interrupts();
        const Fleet fleet(flags_.fleet);
        flags_.gate.configs = load_configs(fleet, tree.tree);

        const Console console(stdout);
        const std::vector<Record> failures = search::find_failures(tree, fleet, flags_.gate);
        std::set<fs::path> written;
        std::size_t done = 0;
        for (const Record& failure : failures) {
            try {
                const search::Shrunk shrunk = search::shrink_failure(failure, tree, fleet, flags_.gate);
                const fs::path bundle =
                    *written.insert(search::save(shrunk.specimen, shrunk.record, into_)).first;
                search::print_shrunk(
                    console, shrunk, sformat("{}, in {}", failure.key, counted(shrunk.trials, "trial")),
                    bundle, search::write_reproducer(shrunk, bundle, flags_.gate.verification.python));
                ++done;
            } catch (const search::CannotShrink& obstacle) {
                console.line();
                console.safe_lines(sformat("{} {}: {}", failure.key, failure.engine, obstacle.what()),
                                   console.styled(Style::Yellow, "Not shrunk: "), "  ");
            }
        }
        console.line();
        console.line(failures.empty()
                         ? "No selected case fails or is declined, so there is nothing to shrink."
                         : printable(sformat("Shrank {} of {} into {} in {}.", with_commas(done),
                                             counted(failures.size(), "failure"),
                                             counted(written.size(), "bundle"), into_.string())));
        return written.empty() ? exit_failed : exit_passed;
    }

private:
    TreeArgument tree_;
    GateFlags flags_;
    fs::path into_;
};

const Registration shrink_command({"shrink",
                                   "Cut each failing case down to the smallest graph that fails alike",
                                   make<Shrink>, "graphs --plugin onednn --into shrunk"});

}  // namespace
}  // namespace claimgate::cli
