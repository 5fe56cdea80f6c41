#include "cli/command.hpp"
#include "cli/listing.hpp"
#include "cli/tree_run.hpp"
#include "cli/upstream_flags.hpp"

namespace claimgate::cli {
namespace {

class RunCommand : public Command {
public:
    void declare(Flags& flags) override {
        flags.heading("Cases");
        tree_.declare(flags);
        declare_selection(flags, gate_.selection);
        shard_.declare(flags);
        flags.toggle("--gtest_list_tests", list_only_, "").hidden();

        request_.flags.declare_engines(flags);
        request_.flags.declare_checks(flags);
        flags.toggle("--enforce-support-claims", gate_.enforce,
                     "On by default; =false only reports broken claims");
        flags.toggle("--skip-graph-validation", query_only_, "").hidden();
        flags.call_each("--allow", "no-oracle",
                        "Count a case with nothing to compare with as held once it builds",
                        [&](const std::string& word) { allow(word); });
        declare_guards(flags, request_.guards);

        flags.heading("Writing claims");
        flags.toggle("--write-support-claims", request_.guards.writes_claims,
                     "Claim each case that held, for this arch and platform");
        flags.toggle("--allow-removals", gate_.allow_removals, "Also remove the claims that are declined");

        flags.heading("Output");
        request_.outputs.declare(flags);
        declare_upstream_flags(flags);
    }

    int run() override {
        const fs::path tree = tree_.get();
        request_.settle(tree);
        gate_.selection.shard = shard_.get();
        if (query_only_) {
            gate_.max_level = Level::Applicability;
        }
        return list_only_ ? list_cases(tree, gate_.selection, ListStyle::GoogleTest) : request_.run(tree);
    }

private:
    void allow(const std::string& outcome) {
        if (outcome != info(Outcome::NoOracle).id) {
            throw Error(sformat("\"{}\" cannot be allowed; only no-oracle can", outcome));
        }
        gate_.allow_no_oracle = true;
    }

    TreeArgument tree_;
    ShardArgument shard_;
    TreeRunRequest request_;
    GateOptions& gate_ = request_.flags.gate;
    bool list_only_ = false;
    bool query_only_ = false;
};

const Registration run_command({"run", "Ask the engines about each case, and enforce or write the claims",
                                make<RunCommand>, "graphs --plugin onednn --strict"});

}  // namespace
}  // namespace claimgate::cli
