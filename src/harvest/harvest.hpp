#pragma once

#include <functional>

#include "harvest/ledger.hpp"
#include "logs/lines.hpp"

namespace claimgate {

struct HarvestOptions {
    fs::path tree;
    std::vector<fs::path> inputs;
    std::function<void(const fs::path& input, const LogHandler& handler)> read;
    bool apply = false;
    bool confirmed_only = false;
    std::size_t max_unobserved_listed = 10;  // For each target.
};

struct CaseCount {
    std::uint64_t all = 0;
    std::uint64_t claim_bearing = 0;

    void add(const CaseCount& more) {
        all += more.all;
        claim_bearing += more.claim_bearing;
    }
};

// The cases on which some engine of one target gave a verdict about today's graph.
struct Coverage {
    CaseCount observed;
    std::vector<std::string> unobserved_claim_bearing;  // Keys, up to the limit.
    std::vector<std::string> other_unobserved;
};

struct HarvestReport {
    std::vector<std::string> remarks;  // About testers' evidence among the inputs.
    std::uint64_t records = 0;
    std::uint64_t undated_records = 0;
    std::uint64_t summaries = 0;  // The valid blocks of hipDNN's harness.
    SkippedByReason skipped_records;
    SkippedByReason skipped_cells;

    CaseCount cases;
    std::map<Target, Coverage> coverage;  // Of each target that was observed or is claimed.

    std::uint64_t proposed = 0;
    std::uint64_t on_acceptance_alone = 0;
    std::uint64_t without_graph_hash = 0;
    std::uint64_t sidecars = 0;
    bool is_applied = false;
    fs::path patch_root;  // What the patch's paths are relative to.
    std::vector<std::string> errors;
};

// Proposes the claims that the inputs' observations support and the tree lacks. It never removes one.
// `on_patch` is given each sidecar's part of the patch, in order.
HarvestReport harvest(HarvestOptions options, const std::function<void(std::string_view)>& on_patch);

// Lines of text for a person to read.
std::vector<std::string> describe(const HarvestReport& report, const HarvestOptions& options);

}  // namespace claimgate
