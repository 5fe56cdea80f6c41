#include "search/search_report.hpp"

#include "report/failure_groups.hpp"

namespace claimgate::search {
namespace {

void print_counts(const Console& console, std::string_view lead,
                  const std::map<std::string, std::uint64_t>& counts) {
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [what, count] : counts) {
        parts.push_back(sformat("{} {}", with_commas(count), what));
    }
    if (!parts.empty()) {
        console.safe_lines(join(parts, ", "), lead);
    }
}

}  // namespace

void print_shrunk(const Console& console, const Shrunk& shrunk, const std::string& origin,
                  const fs::path& bundle, const std::string& script) {
    const Record& record = shrunk.record;
    std::vector<Detail> details{
        Detail{"from", origin},
        Detail{"engine", sformat("{} on {}", record.engine, record.target.describe())},
        Detail{"graph", describe(shrunk.specimen.graph)},
        Detail{"kernel", record.implementation},
        Detail{"reason", record.reason},
        Detail{"bundle", bundle.string()},
        Detail{"script", script},
        Detail{"cause", shrunk.findings.empty() ? "no size, stride or setting that was tried makes it pass"
                                                : join(shrunk.findings, "\n")}};
    std::erase_if(details, [](const Detail& detail) { return detail.text.empty(); });
    print_failure(console, Style::Red, "FOUND", record.outcome, details);
    console.flush();
}

void print_coverage(const Console& console, const Coverage& coverage) {
    std::vector<std::vector<std::string>> rows{{"first op", "graphs", "accepted", "verified", "failed"}};
    const auto add_row = [&](const std::string& name, const Coverage::Counts& counts) {
        rows.push_back({printable(name), with_commas(counts.tried), with_commas(counts.accepted),
                        with_commas(counts.verified), with_commas(counts.failed)});
    };
    for (const auto& [family, counts] : coverage.by_family) {
        add_row(family, counts);
    }
    add_row("all", coverage.all);
    console.line();
    console.table(rows, 1);
    console.line();
    print_counts(console, sformat("Verified, by {}: ", counted(coverage.kernels.size(), "kernel")),
                 coverage.by_engine);
    print_counts(console, "Of those graphs: ", coverage.by_trait);
    print_counts(console, "Checked less: ", coverage.liberties);
    for (const auto& [outcome, found] : coverage.unjudged) {
        const std::string_view reason = trim(found.second.reason);
        console.safe_lines(sformat("Not judged: {} {}; the first: {}", with_commas(found.first),
                                   info(outcome).id, reason.substr(reason.rfind('\n') + 1)));
    }
}

}  // namespace claimgate::search
