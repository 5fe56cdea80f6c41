#include "import/summary.hpp"

#include <cmath>

namespace claimgate::importing {
namespace {

using Counts = std::map<std::string, std::uint64_t>;

template <class Map>
std::uint64_t total(const Map& counts) {
    std::uint64_t sum = 0;
    for (const auto& [key, count] : counts) {
        sum += count;
    }
    return sum;
}

void print_counts(const Console& console, const Counts& counts) {
    for (const auto& [what, count] : counts) {
        console.line(sformat("  {:>6}  {}", with_commas(count), printable(what)));
    }
}

// It is 0% or 100% only if that is exact.
std::string share_of(double part, double whole) {
    const double percent = 100 * part / whole;
    return part == 0 || part == whole ? sformat("{:.0f}%", percent)
                                      : sformat("{:.1f}%", std::clamp(percent, 0.1, 99.9));
}

// The lowest of its cases' levels in the tree. Nothing if the tree lacks one.
std::optional<Level> level_of(const Expressed& op, const Findings& found, const Imported& imported) {
    std::optional<Level> lowest = Level::Full;
    for (const Candidate& candidate :
         std::span(found.candidates).subspan(op.first_candidate, op.candidates)) {
        const auto held = imported.levels.find(&candidate);
        lowest = held != imported.levels.end() ? std::min(lowest, std::optional(held->second)) : std::nullopt;
    }
    return lowest;
}

void print_shares(const Console& console, const Findings& found, const Imported& imported) {
    constexpr std::array depths{"only accepted", "only built", "only run", "verified"};
    std::array<Work, depths.size()> by_level;
    Work missing;
    const Work left_out{total(found.left_out), found.arithmetic_left_out};
    Work all = left_out;
    for (const Expressed& op : found.expressed) {
        const std::optional<Level> level = level_of(op, found, imported);
        (level ? by_level[static_cast<std::size_t>(*level)] : missing) += op.work;
        all += op.work;
    }
    const auto print = [&](std::string_view what, auto Work::* measure) {
        const auto share = [&](const Work& part) {
            return share_of(static_cast<double>(part.*measure), static_cast<double>(all.*measure));
        };
        std::string line = sformat("  {:<11} ", what);
        for (std::size_t level = by_level.size(); level-- > 0;) {
            if (level >= static_cast<std::size_t>(Level::Executable) || by_level[level].ops > 0) {
                line += sformat("{} {}, ", share(by_level[level]), depths[level]);
            }
        }
        line += missing.ops > 0 ? share(missing) + " not in the tree, " : "";
        console.line(line + share(left_out) + " left out");
    };
    if (all.ops > 0) {
        print("ops:", &Work::ops);
    }
    if (found.ops_of_unknown_size > 0) {
        console.line(sformat("  arithmetic: no share can be given, since the size of {} is not known",
                             counted(found.ops_of_unknown_size, "unverified op")));
    } else if (all.arithmetic > 0) {
        print("arithmetic:", &Work::arithmetic);
    }
}

void print_input(const Console& console, const Input& input, const Imported& imported) {
    const Findings& found = input.findings;
    Work expressed;
    for (const Expressed& op : found.expressed) {
        expressed += op.work;
    }
    std::string line =
        sformat("{}; {} of {} expressed", printable(input.description), with_commas(expressed.ops),
                counted(expressed.ops + total(found.left_out), "op"));
    if (found.constant_nodes > 0) {
        line += sformat(", besides {} on constants and shapes", with_commas(found.constant_nodes));
    }
    console.line(line);
    print_shares(console, found, imported);
    for (const std::string& remark : found.remarks) {
        console.line("  " + console.styled(Style::Yellow, printable(remark)));
    }
    if (const std::uint64_t others = total(found.other_tests); others + found.whole_tests > 0) {
        console.line(sformat("  {} of {} imported whole, with golden data{}", with_commas(found.whole_tests),
                             counted(others + found.whole_tests, "test"),
                             others > 0 ? "; the others were not because:" : ""));
        print_counts(console, found.other_tests);
    }
}

void print_left_out(const Console& console, const std::vector<Input>& inputs) {
    constexpr std::size_t line_length = 100;
    std::map<std::string, Counts> by_reason;
    for (const Input& input : inputs) {
        for (const auto& [key, count] : input.findings.left_out) {
            by_reason[key.second][key.first] += count;
        }
    }
    for (const auto& [reason, ops] : by_reason) {
        console.line(console.styled(Style::Yellow, sformat("Left out, because {}:", printable(reason))));
        std::string line;
        for (const auto& [op, count] : ops) {
            const std::string item = sformat("{} ({})", printable(op), with_commas(count));
            if (!line.empty() && line.size() + item.size() > line_length) {
                console.line(std::exchange(line, {}) + ',');
            }
            line += (line.empty() ? "  " : ", ") + item;
        }
        console.line(line);
    }
}

}  // namespace

void print_summary(const Console& console, const std::vector<Input>& inputs, const Imported& imported,
                   const Destination& destination) {
    for (const Input& input : inputs) {
        print_input(console, input, imported);
    }
    print_left_out(console, inputs);
    if (!imported.new_cases.empty()) {
        console.line(destination.only_checks ? "Cases that the tree lacks:" : "New cases:");
        print_counts(console, imported.new_cases);
    }
    if (destination.only_checks) {
        return;
    }
    if (imported.sampled > 0) {
        console.line(
            console.styled(Style::Yellow, sformat("Of those, too large to compare whole, and so sampled: {}",
                                                  with_commas(imported.sampled))));
    }
    if (!imported.lowered.empty()) {
        console.line(console.styled(Style::Yellow, "Of those, not compared:"));
        print_counts(console, imported.lowered);
    }
    console.line(console.styled(
        Style::Bold,
        sformat("Imported {} into {}; {} there already.", counted(imported.new_case_count(), "case"),
                printable(destination.tree.string()), counted(imported.already_there, "was", "were"))));
}

}  // namespace claimgate::importing
