#pragma once

#include "search/specimen.hpp"

namespace claimgate::search {

// A pinned check with one of its sizes changed. Python cuts the examples, and records the reference on them
// again. Nothing if the reference refuses them.
std::optional<Specimen> resized_check(const Specimen& specimen, std::string_view size, std::int64_t value,
                                      const std::optional<std::string>& python);

}  // namespace claimgate::search
