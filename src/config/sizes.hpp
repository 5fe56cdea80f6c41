#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace claimgate {

using Extents = std::map<std::string, std::int64_t>;

// The extents of a model's symbolic dimensions. Each value is a whole number, or a formula of other
// dimensions, such as "past + seq".
struct Sizes {
    struct Dimension {
        std::vector<std::string> values;
        Place place;
    };
    std::map<std::string, Dimension> dimensions;

    // Each choice of one value for every dimension, once. Throws an Error at the dimension that is at fault.
    std::set<Extents> combinations() const;
    // Whether a formula reads this name, which need then be no dimension of the model.
    bool is_read(const std::string& name) const;
};

// "batch=1 seq=128".
std::string describe(const Extents& extents);

}  // namespace claimgate
