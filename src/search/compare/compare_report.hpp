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
    const Models& models;

    void print_text(const Console& console) const;
    void print_markdown(const Console& console) const;

private:
    // The changes of one model, or of the cases that are in none.
    struct Section {
        std::string title;  // Empty if the tree has no models.
        const ModelIndex* model = nullptr;
        std::map<ChangeKind, std::vector<const Change*>> by_kind;
    };

    std::vector<Section> sections() const;
    std::string heading(ChangeKind kind, std::size_t count) const;
    std::vector<std::string> differences_in_setup() const;
    std::string verdict() const;
};

}  // namespace claimgate::search
