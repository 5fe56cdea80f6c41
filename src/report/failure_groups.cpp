#include "report/failure_groups.hpp"

#include <algorithm>

namespace claimgate {
namespace {

constexpr std::size_t groups_by_reason = 20;
constexpr std::size_t keys_listed = 5;

// One cause gives texts that differ only in their numbers, in the map of wrong elements, and in file names.
std::string shape_of(std::string_view text) {
    std::string shape;
    for (const std::string_view line : split(text, '\n')) {
        if (!line.starts_with('|') && !line.starts_with("kept in ") &&
            !line.starts_with("that was the plan's")) {
            std::ranges::copy_if(line, std::back_inserter(shape), [](char c) {
                return std::string_view("0123456789+-.e, ").find(c) == std::string_view::npos;
            });
        }
    }
    return shape;
}

std::string cause_of(const Record& record) {
    // A decline or an error gives its cause in words. Wrong numbers and crashes look alike in every kernel.
    const bool is_explained = record.outcome != Outcome::Mismatch && record.outcome != Outcome::StrayWrite &&
                              !record.crashed_or_hung;
    const std::string_view last_words = trim(record.output).substr(trim(record.output).rfind('\n') + 1);
    // The reason of an unstable case goes on to list the cases before it.
    const std::string_view reason =
        record.outcome == Outcome::Unstable ? gist_of(record.reason) : record.reason;
    return is_explained ? shape_of(reason)
                        : sformat("{}\n{}\n{}\n{}", shape_of(reason), record.ops, record.implementation,
                                  record.crashed_or_hung ? shape_of(last_words) : "");
}

}  // namespace

void FailureGroups::add(const Record& record) {
    const std::string kind = sformat("{} {} {} {}", info(record.outcome).id, record.engine,
                                     record.target.describe(), levels[record.rung]);
    const std::string cause = sformat("{}\n{}", kind, cause_of(record));
    const bool is_mixed = groups_.size() >= groups_by_reason && !index_by_cause_.contains(cause);
    if (const auto [found, is_new] = index_by_cause_.emplace(is_mixed ? kind : cause, groups_.size());
        is_new) {
        groups_.push_back({.first = record, .is_mixed = is_mixed});
    } else if (Group& group = groups_[found->second]; ++group.size <= keys_listed + 1) {
        group.next_keys.push_back(record.key);
    }
}

void FailureGroups::print(const Console& console, const FailureText& text, Style style,
                          std::string_view word) const {
    for (const Group& group : groups_) {
        std::vector<Detail> details = text.details(group.first);
        if (const std::uint64_t others = group.size - 1; others > 0) {
            std::vector<std::string> lines = group.next_keys;
            for (std::string& line : lines) {
                const std::string uses = uses_of(*text.models, line);
                line += uses.empty() ? "" : "\n  " + join(split(uses, '\n'), "\n  ");
            }
            const std::string_view rest = others > keys_listed ? "\n... (--results FILE lists them all)" : "";
            details.insert(details.end() - 1,
                           {"also", sformat("{}{}:\n{}{}", counted(others, "more case"),
                                            group.is_mixed ? ", whose causes may differ" : " like it",
                                            join(lines, "\n"), rest)});
        }
        print_failure(console, style, word, group.first.outcome, details);
    }
}

void print_failure(const Console& console, Style style, std::string_view word, Outcome outcome,
                   const std::vector<Detail>& details) {
    console.line();
    console.line(sformat("{}: {}", console.styled(style, sformat("{} {}", word, info(outcome).id)),
                         info(outcome).label));
    for (const Detail& detail : details) {
        // The bar keeps an engine's lines from passing for ours, or for a CI service's commands.
        const std::string_view bar = detail.label == "output" ? "| " : "";
        console.safe_lines(detail.text,
                           sformat("  {}{}", console.styled(Style::Dim, sformat("{:9}", detail.label)), bar),
                           sformat("{:11}{}", "", bar));
    }
}

}  // namespace claimgate
