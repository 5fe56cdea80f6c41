#include "evidence/row.hpp"

#include <algorithm>
#include <array>

namespace claimgate::evidence {
namespace {

struct Ending {
    int exit_code;
    std::string_view conclusion;
};

const Ending& ending_of(std::span<const Row> rows) {
    static constexpr std::array<Ending, 4> by_verdict{{
        {0, "Every backend passed."},
        {2, "The evidence is incomplete: a backend checked nothing."},
        {status_unavailable, "A requested backend is not available on this machine."},
        {1, "A backend failed."},
    }};
    static constexpr Ending failed_tree{1, "The maintainer's tree did not pass."};
    Verdict worst = rows.empty() ? Verdict::Fail : Verdict::Pass;
    for (const Row& row : rows) {
        worst = std::max(worst, row.judgement.verdict);
    }
    return worst != Verdict::Fail && !troubles_in_tree(rows).empty()
               ? failed_tree
               : by_verdict[static_cast<std::size_t>(worst)];
}

}  // namespace

std::string TreeRun::describe() const {
    std::string text =
        sformat("{}: {} held, {} failed", counted(cases, "case"), with_commas(held), with_commas(failed));
    if (failed_as_expected > 0) {
        text += sformat(", {} failed as expected", with_commas(failed_as_expected));
    }
    if (withheld > 0) {
        text +=
            sformat("; {} withheld, since a private name is part of the case, engine or arch (see --reveal)",
                    counted(withheld, "observation"));
    }
    return problem.empty() ? text : sformat("{}; not whole: {}", text, problem);
}

std::vector<std::string> troubles_in_tree(std::span<const Row> rows) {
    std::vector<std::string> sentences;
    for (const Row& row : rows) {
        if (row.tree && row.tree->failed > 0) {
            sentences.push_back(
                sformat("The tree had {} on {}.", counted(row.tree->failed, "failure"), row.title()));
        }
        if (row.tree && !row.tree->problem.empty()) {
            sentences.push_back(sformat("The run of the tree on {} is not whole.", row.title()));
        }
    }
    return sentences;
}

int exit_code(std::span<const Row> rows) {
    return ending_of(rows).exit_code;
}

std::string_view conclusion(std::span<const Row> rows) {
    return ending_of(rows).conclusion;
}

}  // namespace claimgate::evidence
