#pragma once

#include "base/json.hpp"

namespace claimgate {

// "now 1a2b3c4d5e6f7a8b", of a hash in hex. A change is accepted by its text, so one that is not told in full
// ends with this mark of the state that it led to.
std::string state_mark(std::string_view hash);

// The first difference in words, such as "tensors[0].dims was [2,3], is [4,3]", and the state's mark if there
// is more to it. Spacing and key order make none. `path` is what the two values are called.
std::optional<std::string> describe_difference(const json::Value& before, const json::Value& after,
                                               const std::string& path);

}  // namespace claimgate
