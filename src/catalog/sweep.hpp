#pragma once

#include <vector>

#include "base/json.hpp"

namespace claimgate {

// One entry of a sweep's `cases` applied to the template: "${case.PATH}" strings replaced, then
// `tensor_patches`. The result shares what did not change with both documents. Throws an Error with its
// place. The entry's values that were read are added to `used`, if that is given.
json::Value expand_case(const json::Value& graph_template, const json::Value& entry, json::Arena& arena,
                        std::vector<const json::Value*>* used = nullptr);

}  // namespace claimgate
