#pragma once

#include <map>
#include <set>

#include "catalog/level.hpp"
#include "claims/sidecar.hpp"
#include "harvest/object_end.hpp"

// The SUPPORT CLAIM SUMMARY block, with which hipDNN's own harness ends each test process.
namespace claimgate {

struct SummaryCell {
    std::string file;  // Of its graph or its sweep, from the top of the tree.
    std::string case_id;
    std::string engine;
    Target target;
    Level level = Level::Applicability;  // That it reached.
    std::string_view objection;          // Why it must not be claimed. Empty if it may.
    bool is_a_failure = false;           // Listed for people, and not as unclaimed support.
};

// The summary blocks of one log.
struct Summaries {
    struct Fault {
        std::uint64_t line;  // Of the banner.
        std::string cause;
    };

    std::uint64_t blocks = 0;
    std::vector<SummaryCell> cells;
    std::optional<Fault> fault;  // Of the first invalid block, which voids the rest.
};

// What GoogleTest printed before a block.
struct TestResults {
    std::set<std::string, std::less<>> passed;
    std::set<std::string, std::less<>> not_passed;
    bool are_complete = false;
};

class SummaryReader {
public:
    void add_line(std::string_view line);
    // Ends one log, and is then ready for the next.
    Summaries finish();

private:
    // The lines of one test process. CTest interleaves several.
    struct Stream {
        TestResults results;
        std::uint64_t banner_line = 0;  // While a block is being read.
        std::string block;
        ObjectEnd end;
    };

    void continue_block(Stream& stream, std::string_view text);
    void fail(Stream& stream, std::string cause);

    std::map<std::string, Stream> streams_;
    std::uint64_t line_number_ = 0;
    Summaries found_;
};

}  // namespace claimgate
