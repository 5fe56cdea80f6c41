#include <algorithm>
#include <map>

#include "diff/contract_diff.hpp"
#include "report/markdown.hpp"
#include "results/log_text.hpp"

namespace claimgate {
namespace {

// GitHub takes a comment of at most 65,536 characters.
constexpr std::size_t max_table_size = 60'000;
constexpr std::size_t max_ids_in_row = 8;

std::string told(ChangeKind kind, std::uint64_t count) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, change_kinds.words.size()> phrases{{
        {"claim", "lost"},
        {"claimed case", "deleted"},
        {"level", "lowered"},
        {"case", "moved to a later tier"},
        {"graph", "edited under a claim"},
        {"case", "checked less strictly"},
        {"claim", "now skipped"},
        {"claim", "now expected to fail"},
        {"expected failure", "added"},
        {"edit", "of the manifest that may check less"},
        {"bundle or case", "no longer readable"},
        {"claim", "gained"},
        {"level", "raised"},
        {"case", "moved"},
        {"edit", "of the configuration"},
        {"bundle or case", "not readable in the base"},
    }};
    const auto& [noun, what] = phrases[static_cast<std::size_t>(kind)];
    return sformat("{} {}", counted(count, noun, noun.starts_with("bundle") ? "bundles or cases" : ""), what);
}

std::string verdict(const ContractDiff& diff, const std::string& base) {
    std::map<ChangeKind, std::uint64_t> counts;
    for (const Change& change : diff.changes) {
        counts[change.kind] += change.count;
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [kind, count] : counts) {
        parts.push_back(told(kind, count));
    }
    const std::string scope = sformat("Compared {} with {} there.", counted(diff.bundles, "bundle"),
                                      diff.base_bundles > 0 ? with_commas(diff.base_bundles) : "none");
    if (parts.empty()) {
        return sformat("The contract is the same as in {}. {}", base, scope);
    }
    return sformat("The contract is {} than in {}: {}. {}", diff.is_weaker() ? "weaker" : "no weaker", base,
                   join(parts, ", "), scope);
}

std::string advice(const ContractDiff& diff) {
    if (diff.passes()) {
        return diff.is_weaker() ? " Every weakening has been accepted." : "";
    }
    return " If that is meant, run this again with `--accept REASON`, and commit the file that it writes.";
}

std::string as_text(const ContractDiff& diff, const std::string& base_name) {
    std::string text;
    for (const std::string& line : diff.of_models) {
        text += printable(line) + '\n';
    }
    text += diff.of_models.empty() ? "" : "\n";
    for (const Change& change : diff.changes) {
        if (change.is_told_by_model) {
            continue;
        }
        text += printable(
            sformat("{:<10} {}: {}{}{}", change_kinds[change.kind], change.key(), change.detail,
                    change.uses.empty() ? "" : sformat(" [{}]", join(split(change.uses, '\n'), "; ")),
                    change.is_accepted ? " (accepted)" : ""));
        text += '\n';
    }
    for (const std::string& reason : diff.reasons) {
        text += sformat("Accepted, because: {}\n", printable(reason));
    }
    return text + verdict(diff, printable(base_name)) + advice(diff) + '\n';
}

// The cases of one bundle to which the same thing happened.
struct Row {
    const Change* first;
    std::vector<std::string_view> ids;
};

std::vector<Row> rows_of(const ContractDiff& diff) {
    std::vector<Row> rows;
    std::map<std::tuple<ChangeKind, std::string_view, std::string_view, bool>, std::size_t> row_of;
    for (const Change& change : diff.changes) {
        if (change.is_told_by_model) {
            continue;
        }
        const auto [known, is_new] =
            row_of.try_emplace({change.kind, change.subject, change.detail, change.is_accepted}, rows.size());
        Row& row = is_new ? rows.emplace_back(Row{&change}) : rows[known->second];
        if (!change.id.empty()) {
            row.ids.emplace_back(change.id);
        }
    }
    return rows;
}

std::string table_row(const Row& row) {
    std::vector<std::string> ids;
    for (std::size_t i = 0; i < std::min(row.ids.size(), max_ids_in_row); ++i) {
        ids.push_back(markdown::code(row.ids[i]));
    }
    if (row.ids.size() > max_ids_in_row) {
        ids.push_back(sformat("and {} more", with_commas(row.ids.size() - max_ids_in_row)));
    }
    const Change& change = *row.first;
    const std::string_view kind = change_kinds[change.kind];
    return markdown::row({weakens(change.kind)
                              ? sformat("**{}**{}", kind, change.is_accepted ? " (accepted)" : "")
                              : std::string(kind),
                          markdown::code(change.subject), join(ids, ", "), markdown::text(change.detail)});
}

std::string as_markdown(const ContractDiff& diff, const std::string& base_name) {
    std::string lead;
    for (const std::string& line : diff.of_models) {
        lead += lead.size() < max_table_size / 4 ? sformat("- {}\n", markdown::text(line)) : "";
    }
    lead += lead.empty() ? "" : "\n";
    std::string body;
    for (const std::string& reason : diff.reasons) {
        body += sformat("\nAccepted, because: {}\n", markdown::text(reason));
    }
    const std::vector<Row> rows = rows_of(diff);
    body += rows.empty() ? "" : '\n' + markdown::header({"Change", "Bundle", "Cases", "Detail"});
    for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::string row = table_row(rows[i]);
        if (lead.size() + body.size() + row.size() > max_table_size) {
            body += sformat("\n{} left out; `claimgate diff` prints everything as text.\n",
                            counted(rows.size() - i, "more row"));
            break;
        }
        body += row;
    }
    return sformat("### Support claims\n\n{}{}{}\n{}", lead, verdict(diff, markdown::code(base_name)),
                   advice(diff), body);
}

}  // namespace

std::string render(const ContractDiff& diff, const std::string& base_name, DiffFormat format) {
    return inert_in_logs(format == DiffFormat::Text ? as_text(diff, base_name)
                                                    : as_markdown(diff, base_name));
}

}  // namespace claimgate
