#pragma once

#include <set>

#include "search/generate/families.hpp"
#include "search/shrink/shrinker.hpp"

namespace claimgate::search {

struct ExploreOptions {
    std::vector<Family> families;
    std::vector<Specimen> near;   // If there are any, graphs are these, varied.
    std::size_t nodes = 0;        // If not zero, graphs are programs of so many nodes.
    std::vector<DataType> types;  // Empty for all.
    std::uint64_t seed = 1;
    fs::path into;
    bool keeps_all = false;               // Whether every graph is written, and not only failures.
    Deadline deadline = Deadline::max();  // No graph is started after it.
};

// What was tried, and what came of it.
struct Coverage {
    struct Counts {
        std::uint64_t tried = 0, accepted = 0, verified = 0, failed = 0;
    };
    Counts all;
    std::map<std::string, Counts> by_family;
    // Of the verified graphs: by engine, and by type or trait, such as "half" or "with gaps".
    std::map<std::string, std::uint64_t> by_engine, by_trait;
    std::set<std::string> kernels;
    std::map<std::string, std::uint64_t> liberties;
    // Graphs that were neither declined nor judged: how many, and the first one's record.
    std::map<Outcome, std::pair<std::uint64_t, Record>> unjudged;
};

// Failures that shrink to the same kind of graph.
struct Cause {
    Shrunk example;
    fs::path bundle;
    std::uint64_t failures = 0;
};

// Tries random graphs, a round at a time. What it draws depends on the seed and the engines' answers, and not
// on the number of jobs.
class Explorer {
public:
    Explorer(const Fleet& fleet, GateOptions gate, ExploreOptions options);

    // Tries up to so many more graphs. It shrinks their failures, and saves one bundle for each new cause.
    void run_round(std::uint64_t most);

    const Coverage& coverage() const { return coverage_; }
    const std::vector<Cause>& causes() const { return causes_; }

private:
    struct Probe;

    Probe draw(std::uint64_t number) const;
    void climb(Probe& probe) const;
    Trials trials_for(std::size_t engine, const Record& failure) const;
    void count(const Probe& probe);
    void file_failure(const Probe& probe, std::size_t engine, Shrinker& shrinker);

    const Fleet& fleet_;
    GateOptions gate_;
    ExploreOptions options_;
    AcceptanceStats stats_;
    Coverage coverage_;
    std::vector<Cause> causes_;
    std::map<std::string, std::size_t> cause_by_signature_;
};

}  // namespace claimgate::search
