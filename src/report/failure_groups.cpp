#include "report/failure_groups.hpp"

namespace claimgate {
namespace {

constexpr std::size_t groups_by_reason = 20;
constexpr std::size_t keys_listed = 5;

// One cause gives reasons that differ only in their numbers.
std::string shape_of(std::string_view reason) {
    std::string shape;
    for (const char c : reason.substr(0, reason.find('\n'))) {
        if (std::string_view("0123456789+-.e, ").find(c) == std::string_view::npos) {
            shape += c;
        }
    }
    return shape;
}

}  // namespace

void FailureGroups::add(const Record& record) {
    const std::string kind = sformat("{} {} {} {}", info(record.outcome).id, record.engine,
                                     record.target.describe(), levels[record.rung]);
    std::string cause = sformat("{}\n{}", kind, shape_of(record.reason));
    if (groups_.size() >= groups_by_reason && !index_by_cause_.contains(cause)) {
        cause = kind;
    }
    if (const auto [found, is_new] = index_by_cause_.emplace(cause, groups_.size()); is_new) {
        groups_.push_back({record});
    } else if (Group& group = groups_[found->second]; ++group.size <= keys_listed + 1) {
        group.next_keys.push_back(record.key);
    }
}

void FailureGroups::print(const Console& console, const FailureText& text, Style style,
                          std::string_view word) const {
    for (const Group& group : groups_) {
        std::vector<Detail> details = text.details(group.first);
        if (const std::uint64_t others = group.size - 1; others > 0) {
            const std::string_view rest = others > keys_listed ? "\n... (--results FILE lists them all)" : "";
            details.insert(details.end() - 1,
                           {"also", sformat("{} like it:\n{}{}", counted(others, "more case"),
                                            join(group.next_keys, "\n"), rest)});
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
