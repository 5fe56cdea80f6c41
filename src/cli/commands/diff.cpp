#include <future>

#include "cli/command.hpp"
#include "cli/common_flags.hpp"
#include "diff/acceptance.hpp"
#include "diff/contract_diff.hpp"
#include "report/console.hpp"

namespace claimgate::cli {
namespace {

constexpr auto diff_formats = spell<DiffFormat>("format", "text", "md");

class Diff : public Command {
public:
    void declare(Flags& flags) override {
        flags
            .value("base", "BASE", options_.base_name,
                   "A folder, or else a revision of the tree's git repository")
            .required();
        tree_.declare(flags);
        flags.choice("--format", diff_formats, format_, "md suits a pull request");
        flags.value("--config", "PATH", options_.config, "Also compare this TOML file, or folder of them");
        flags.value("--base-config", "PATH", options_.base_config,
                    "What that was before, if the base does not hold it");
        flags.value("--accept", "REASON", reason_, "Record in the tree that these weakenings are meant");
    }

    int run() override {
        options_.tree = tree_.get();
        check_options();
        const fs::path& tree = options_.tree;
        const std::string& name = options_.base_name;
        const bool is_folder = fs::is_directory(name);
        auto discovery = std::async(std::launch::async, [&] { return discover(tree); });
        const std::unique_ptr<Base> base = is_folder ? folder_base(name, tree) : git_base(name, tree);
        const Discovery found = discovery.get();
        ContractDiff diff = diff_contracts(*base, found, options_);
        // A new tree has no past, but an empty folder is more likely a slip, such as one named like a branch.
        if (diff.base_bundles == 0 && (is_folder || diff.bundles == 0)) {
            throw Error({is_folder ? name : tree.string()},
                        "there is no bundle in this folder, so nothing was compared");
        }
        mark_accepted(diff, *base, tree);
        if (const auto record = reason_ ? accept(diff, tree, *reason_) : std::nullopt) {
            Console(stderr).safe_lines(sformat("Wrote {}. Commit it with the change.", record->string()));
            mark_accepted(diff, *base, tree);
        }
        const std::string text = render(diff, name, format_);
        std::fwrite(text.data(), 1, text.size(), stdout);
        return diff.passes() ? exit_passed : exit_failed;
    }

private:
    void check_options() const {
        if (!fs::is_directory(options_.tree)) {
            throw Error({options_.tree.string()}, "no such folder");
        }
        for (const auto& config : {options_.config, options_.base_config}) {
            if (config && !fs::exists(*config)) {
                throw Error({config->string()}, "no such file or folder");
            }
        }
        if (options_.base_config && !options_.config) {
            throw Error("--base-config needs --config");
        }
        if (reason_ && trim(*reason_).empty()) {
            throw Error("--accept: give the reason, for whoever reviews the change");
        }
    }

    TreeArgument tree_;
    DiffOptions options_;
    DiffFormat format_ = DiffFormat::Text;
    std::optional<std::string> reason_;
};

const Registration diff_command({"diff", "Show how the contract changed, and fail if it got weaker",
                                 make<Diff>, "origin/main graphs"});

}  // namespace
}  // namespace claimgate::cli
