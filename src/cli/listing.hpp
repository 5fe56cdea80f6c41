#pragma once

#include "catalog/selection.hpp"

namespace claimgate::cli {

enum class ListStyle { Keys, GoogleTest };

// Prints the selected cases, and what does not load. Gives the exit code.
int list_cases(const fs::path& tree, const Selection& selection, ListStyle style);

}  // namespace claimgate::cli
