#pragma once

#include "report/console.hpp"
#include "results/run_info.hpp"
#include "search/compare/changes.hpp"

namespace claimgate::search {

struct CompareReport {
    const Changes& changes;
    const RunInfo& before;
    const RunInfo& after;
    std::optional<std::uint64_t> timed;  // Nothing for results files, which hold no times.

    void print_text(const Console& console) const;
    void print_markdown(const Console& console) const;

private:
    std::vector<std::string> differences_in_setup() const;
    std::string verdict() const;
};

}  // namespace claimgate::search
