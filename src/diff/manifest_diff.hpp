#pragma once

#include "diff/base.hpp"
#include "diff/change.hpp"

namespace claimgate {

// The manifest says which claims are enforced, and under which settings, so it is a part of the contract.
std::vector<Change> manifest_changes(const Base& base, const fs::path& tree);

}  // namespace claimgate
