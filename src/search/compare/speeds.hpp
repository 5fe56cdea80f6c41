#pragma once

#include "catalog/discovery.hpp"
#include "host/fleet.hpp"
#include "report/progress.hpp"
#include "search/compare/changes.hpp"
#include "verify/options.hpp"

namespace claimgate::search {

// The quickest run of two builds on one case, in each of several pairs of new workers.
struct Timings {
    std::array<std::vector<double>, 2> seconds;  // Before, and after.
    double least_difference = 2e-6;              // In seconds.

    // After over before, of the quickest of all.
    double ratio() const;
    // By what factor a usual worker of one build is slower than its quickest.
    double noise() const;
    // Whether the ratio is far enough from 1 to be worth a look; and far enough, for the noise, to be true.
    bool stands_out() const;
    bool is_beyond_noise() const;
};

// Times what ran on both fleets, one case at a time, and adds what differs. Gives how many were timed.
// The times of whole models, or else of the slowest cases, are added in any event.
std::uint64_t compare_speeds(const Discovery& tree, const std::array<const Fleet*, 2>& fleets,
                             const VerificationOptions& options, double max_slowdown, Changes& changes,
                             Progress& progress);

}  // namespace claimgate::search
