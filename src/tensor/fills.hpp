#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "base/json.hpp"
#include "tensor/tensor.hpp"

namespace claimgate {

struct UniformFill {
    double low = -1;
    double high = 1;
};

// In logical row-major order. A constant is a list of one.
struct ListFill {
    std::vector<double> values;
    bool repeats = true;
};

// One entry of the metadata's `inputs`.
struct Fill {
    using Recipe = std::variant<std::monostate, UniformFill, ListFill>;  // The first leaves the choice to us.
    Recipe recipe;
    std::optional<std::uint64_t> seed;
};

using Fills = std::map<Uid, Fill>;

// Reads the metadata's `inputs` object, and throws an Error with the place of any fault. Whether a fill
// suits its tensor is for make_inputs() to say.
Fills parse_fills(const json::Value& inputs);

// A warning for each key that parse_fills() passes over. It leaves all faults to that.
std::vector<Error> unknown_fill_keys(const json::Value& inputs);

}  // namespace claimgate
