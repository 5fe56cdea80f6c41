#pragma once

#include "report/console.hpp"
#include "search/generate/explorer.hpp"

namespace claimgate::search {

// `origin` is the case that it came from, or how often it was met. It ends with what the failure needs.
void print_shrunk(const Console& console, const Shrunk& shrunk, const std::string& origin,
                  const fs::path& bundle, const std::string& script);

void print_coverage(const Console& console, const Coverage& coverage);

}  // namespace claimgate::search
