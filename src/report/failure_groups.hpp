#pragma once

#include <unordered_map>

#include "report/console.hpp"
#include "report/failure_text.hpp"

namespace claimgate {

// Records that share a cause are reported once, with a count, in memory that does not grow with the run.
class FailureGroups {
public:
    void add(const Record& record);
    // Prints each group under a heading that starts with `word`.
    void print(const Console& console, const FailureText& text, Style style, std::string_view word) const;

private:
    struct Group {
        Record first;
        std::vector<std::string> next_keys;
        std::uint64_t size = 1;
        bool is_mixed = false;  // It takes all of one outcome for which there is no more room.
    };

    std::vector<Group> groups_;
    std::unordered_map<std::string, std::size_t> index_by_cause_;
};

void print_failure(const Console& console, Style style, std::string_view word, Outcome outcome,
                   const std::vector<Detail>& details);

}  // namespace claimgate
