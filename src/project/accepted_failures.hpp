#pragma once

#include "gate/gate.hpp"
#include "import/import.hpp"
#include "report/console.hpp"

namespace claimgate::project {

// Runs the tree, and adds an expected failure to the tree's configuration for each failure of an engine. Each
// covers only its cases, outcomes, passes, arch and minor version.
void accept_failures(const fs::path& tree, const Fleet& fleet, GateOptions options, const std::string& reason,
                     const Console& console);

// Takes these cases out of the entries that accept_failures() wrote, since an entry for no case fails
// --strict.
void forget_accepted_failures(const fs::path& tree, const std::vector<importing::Imported::Pruned>& cases);

}  // namespace claimgate::project
