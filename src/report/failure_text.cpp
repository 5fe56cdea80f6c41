#include "report/failure_text.hpp"

namespace claimgate {
namespace {

Detail runbook(Outcome outcome) {
    return {"see", sformat("`claimgate explain {}`, or {}", info(outcome).id, info(outcome).runbook_link())};
}

}  // namespace

std::vector<Detail> FailureText::details(const Record& record) const {
    // A case keeps the source of whichever model had it first.
    const std::string uses = uses_of(*models, record.key);
    std::vector<Detail> details{
        {"case", record.key}, {"model", uses}, {"source", uses.empty() ? record.imported_from : ""}};
    if (!record.engine.empty()) {
        const std::string cpu = record.cpu_in_family.empty() ? "" : sformat(" ({})", record.cpu_in_family);
        details.push_back({"engine", sformat("{} on {}{}", record.engine, record.target.describe(),
                                             record.is_described ? " (described, not present)" : cpu)});
        details.push_back(
            {"rung", sformat("{} (the case's level is {})", levels[record.rung], levels[record.level])});
        details.push_back(
            {"sidecar", (tree / record.sidecar).string() + (record.claimed ? "" : " (no claim)")});
        details.push_back({"kernel", record.implementation});
    }
    details.push_back({"reason", record.reason});
    details.push_back({"output", std::string(trim(record.output))});
    if (command_for) {
        details.push_back({"repeat", command_for("run", record)});
        details.push_back({"shrink", can_be_shrunk(record.outcome)
                                         ? command_for("shrink", record) + " --into shrunk"
                                         : ""});
    }
    details.push_back(runbook(record.outcome));
    std::erase_if(details, [](const Detail& detail) { return detail.text.empty(); });
    return details;
}

std::vector<Detail> FailureText::details(const GuardFailure& failure) {
    return {{"reason", failure.reason}, runbook(failure.outcome)};
}

}  // namespace claimgate
