#pragma once

#include <map>
#include <set>

#include "base/git.hpp"
#include "catalog/case.hpp"
#include "claims/sidecar.hpp"
#include "gate/options.hpp"
#include "host/fleet.hpp"
#include "results/record.hpp"
#include "results/survey.hpp"

namespace claimgate {

// One bundle read, with its selected cases cut into batches, none of them expanded yet. Whatever does
// not load becomes a failing record.
class BundlePlan {
public:
    using Batch = std::vector<const CaseEntry*>;

    struct Findings {
        std::vector<Record> faults;
        std::uint64_t selected_cases = 0;  // In all shards together.
        std::map<std::string, Survey::ClaimCounts> claims;
        std::set<std::string> matched_patterns;
        std::vector<std::string> warnings;
    };

    BundlePlan(const Bundle& bundle, const GateOptions& options, const IgnoredFiles& ignored);

    const Findings& findings() const { return findings_; }
    const std::vector<Batch>& batches() const { return batches_; }
    // A record for each case and engine, in that order. A case that does not load gets a single one.
    std::vector<Record> run(const Batch& batch, const Fleet& fleet) const;

private:
    bool open();
    bool is_selected(std::string_view case_id);
    void add_to_a_batch(const CaseEntry& entry);
    void check_fills(const CaseEntry& entry);
    void read_claims();
    std::vector<std::string> notes_on(const Case& subject) const;
    void fault(std::string_view case_id, Outcome outcome, std::string reason);

    const Bundle& bundle_;
    const GateOptions& options_;
    const IgnoredFiles& ignored_;
    std::optional<OpenBundle> open_;
    std::optional<Sidecar> sidecar_;
    Findings findings_;
    std::vector<Batch> batches_;
    std::set<std::string> causes_warned_of_;
    int room_in_batch_ = 0;
};

}  // namespace claimgate
