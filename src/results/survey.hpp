#pragma once

#include <map>
#include <string>
#include <vector>

#include "claims/claims.hpp"

namespace claimgate {

// What a run learns about its tree, beyond the records. Every shard learns the same.
struct Survey {
    using ClaimCounts = std::map<Target, std::uint64_t>;

    std::uint64_t selected_cases = 0;
    // By engine, on the selected cases. A file from 0.1.0 may give the targets with counts of 0.
    std::map<std::string, ClaimCounts> claims;
    // About the tree, the filter or the configuration.
    std::vector<std::string> warnings;

    bool has_claims(const std::string& engine, const Target& target) const {
        return claims.contains(engine) && claims.at(engine).contains(target);
    }
};

}  // namespace claimgate
