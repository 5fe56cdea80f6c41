#pragma once

#include <set>

#include "search/extents.hpp"
#include "search/trial.hpp"

namespace claimgate::search {

struct Shrunk {
    Specimen specimen;
    Record record;
    std::vector<std::string> findings;  // Such as "fails at N = 17, passes at 16", or "needs half".
    std::size_t trials = 0;
};

// Makes a failing case smaller for as long as it fails alike.
class Shrinker {
public:
    Shrinker(const Trials& trials, Specimen specimen, Record failure);

    const Specimen& specimen() const { return specimen_; }
    const Record& record() const { return record_; }

    // Fewer nodes, and plainer strides, types and settings. It takes few trials. Says whether any helped.
    bool simplify();
    // That and smaller extents, until nothing more helps.
    Shrunk finish() &&;

private:
    using Change = std::function<std::optional<Specimen>(const Specimen&)>;

    std::optional<Specimen> resized(Specimen specimen, std::string_view name, std::int64_t value) const;
    std::optional<Record> run(const std::optional<Specimen>& candidate);
    bool passes(const std::optional<Specimen>& candidate);
    bool keep_if_it_fails(const std::optional<Specimen>& candidate);
    void find_cure();
    void cut_program();
    bool shrink_extent(const std::string& name, bool is_thorough);
    bool shrink_extents(bool is_thorough);
    bool shrink_fully();
    bool passes_at(const std::vector<std::string>& names, std::int64_t value);
    std::optional<std::string> round_sizes_that_pass();
    std::vector<std::string> findings();

    Trials trials_;
    Specimen specimen_;
    Record record_;
    // One reason may stand for many causes of a decline. What this change cures is the one that is kept.
    Change cure_;
    std::optional<Extent> cured_extent_;
    std::set<std::string> tried_;  // Hashes of the candidates.
    std::size_t count_ = 0;
    std::optional<std::size_t> nodes_at_first_;  // Of a program that has been cut.
};

}  // namespace claimgate::search
