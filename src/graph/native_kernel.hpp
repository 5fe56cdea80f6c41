#pragma once

#include <optional>
#include <vector>

#include "tensor/allowance.hpp"
#include "tensor/pass.hpp"

namespace claimgate::native {

// A user's function, whose reference is the graph's PyTorch form. Passes redraw that form's inputs, and keep
// its constants. How the function is called concerns only python/claimgate/checking/.
struct Kernel {
    std::string name;
    std::string device;  // PyTorch's name for its kind.
    Allowances allowances;
    std::optional<Passes> passes;      // If they are not the run's own.
    std::vector<std::string> remarks;  // What the check leaves out. Each follows "had".
    // Those of its tensors, by names such as "x.shape[1]". Axes that were alike at first change together.
    std::vector<std::pair<std::string, std::int64_t>> sizes;
};

// Throws an Error with its place.
Kernel parse_kernel(const json::Value& source);

}  // namespace claimgate::native
