#include "cli/import_target.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "cli/shell.hpp"
#include "import/summary.hpp"
#include "import/tree/naming.hpp"

namespace claimgate::cli {
namespace {

using namespace importing;

int print_coverage(const Console& console, const std::vector<Input>& inputs, const Imported& imported) {
    std::uint64_t left_out = 0;
    for (const Input& input : inputs) {
        for (const auto& [what, count] : input.findings.left_out) {
            left_out += what.second == only_moves_data ? 0 : count;
        }
    }
    if (imported.unclaimed > 0) {
        console.line(console.styled(Style::Yellow, "warning: ") +
                     sformat("no engine has a claim on {}", counted(imported.unclaimed, "case")));
    }
    const std::uint64_t missing = imported.new_case_count();
    const bool passes = missing + left_out == 0 && imported.already_there > 0;
    console.line(
        sformat("{}: the tree has {} of {}{}",
                passes ? console.styled(Style::Green, "PASSED") : console.styled(Style::Red, "FAILED"),
                with_commas(imported.already_there), counted(imported.already_there + missing, "case"),
                left_out > 0 ? sformat("; {} can have none", counted(left_out, "op")) : ""));
    return passes ? exit_passed : exit_failed;
}

}  // namespace

void ImportTarget::declare(Flags& flags) {
    flags.value("--into", "TREE", destination_.tree, "The folder of bundles, which need not exist yet")
        .required();
    flags.choice("--tier", tiers, destination_.tier, "Where new cases go (default: quick)");
    flags.choice("--level", levels, destination_.level,
                 "Their enforcement_level (default: the highest at which each can be checked)");
    flags.call("--name", "NAME", "What their bundles are called (default: after each input)",
               [this](const std::string& word) { take_name(word); });
    flags.toggle("--check", destination_.only_checks,
                 "Write nothing, and fail if the input has work that the tree has no case for");
}

int ImportTarget::add(std::vector<Input> inputs) const {
    for (Input& input : inputs) {
        input.name = name_.value_or(input.name);
    }
    const Imported imported = add_to_tree(inputs, destination_);

    const Console console(stdout);
    const Console errors(stderr);
    for (const std::string& warning : imported.warnings) {
        errors.safe_lines(warning, errors.styled(Style::Yellow, "warning: "), "  ");
    }
    print_summary(console, inputs, imported, destination_);
    if (destination_.only_checks) {
        return print_coverage(console, inputs, imported);
    }
    if (imported.new_case_count() + imported.already_there == 0) {
        console.flush();
        errors.line(errors.styled(Style::Red, "error: ") + "nothing in the input could be imported");
        return exit_failed;
    }
    console.line("Next, claim what an engine supports (--plugin also takes your own plugin):");
    console.line(
        printable(sformat("  {} run {} --plugin {} --write-support-claims", typed_program(program_name()),
                          typed_argument(destination_.tree.string()), inputs.front().plugin)));
    return exit_passed;
}

void ImportTarget::take_name(const std::string& word) {
    std::string plain = word;
    std::ranges::replace(plain, '-', '_');
    if (plain_name(plain) != plain) {
        throw Error(sformat("\"{}\" must be up to 64 letters and digits, with _ or - between words", word));
    }
    name_ = word;
}

}  // namespace claimgate::cli
