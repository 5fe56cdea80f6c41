#pragma once

#include <string_view>

namespace claimgate::cli {

// The commit that this was built from, or "unknown". cmake/WriteCommit.cmake writes the definition.
std::string_view commit();

}  // namespace claimgate::cli
