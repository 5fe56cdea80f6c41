#include "evidence/rules.hpp"

#include "evidence/engines/engines.hpp"
#include "evidence/vmaf/vmaf.hpp"

namespace claimgate::evidence {
namespace {

std::optional<std::string> backend_used(const json::Value& output) {
    const json::Value* used = output.find("backend_used");
    return used != nullptr && used->is_string() ? std::optional(std::string(used->string())) : std::nullopt;
}

Judgement judge_output(const Row& row, const json::Value& output, const Row& cpu, const Rules& rules,
                       const std::optional<std::string>& pinned) {
    if (const auto used = backend_used(output); used != row.backend) {
        throw Error(
            used ? sformat("{} was requested, but {} ran", row.backend, *used)
                 : sformat("the output has no backend_used, so nothing shows that {} ran", row.backend));
    }
    rules.check(output);
    if (&row != &cpu && cpu.judgement.verdict != Verdict::Pass) {
        throw Error("the CPU row did not pass, so there is nothing sound to compare with");
    }
    if (!pinned) {
        throw Error("there are no pinned outputs to compare with");
    }
    const json::Document expected(*pinned, "the pinned outputs");
    if (&row == &cpu) {
        return rules.compare(output, expected.root(), nullptr);
    }
    const json::Document reference(*cpu.output, "the CPU's output");
    return rules.compare(output, expected.root(), &reference.root());
}

Judgement judge_row(const Row& row, const Row& cpu, const Rules& rules,
                    const std::optional<std::string>& pinned) {
    if (!row.status) {
        return {Verdict::Skipped, row.problem};
    }
    if (row.status == status_unavailable) {
        return {Verdict::Unavailable, row.problem};
    }
    if (row.status != 0 || !row.output) {
        return {Verdict::Fail, row.problem};
    }
    Judgement judgement;
    std::optional<std::string> observed;
    try {
        const json::Document output(*row.output, "the output");
        observed = backend_used(output.root());
        judgement = judge_output(row, output.root(), cpu, rules, pinned);
    } catch (const Error& error) {
        judgement = {Verdict::Fail, error.cause()};
    }
    judgement.backend_observed = std::move(observed);
    return judgement;
}

}  // namespace

const Rules& rules_of(SubjectKind subject) {
    return subject == SubjectKind::Vmaf ? vmaf_rules() : engines_rules();
}

void judge(std::span<Row> rows, SubjectKind subject, const std::optional<std::string>& pinned) {
    for (Row& row : rows) {
        row.judgement = judge_row(row, rows.front(), rules_of(subject), pinned);
    }
}

}  // namespace claimgate::evidence
