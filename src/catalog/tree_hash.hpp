#pragma once

#include <span>
#include <string>

#include "catalog/bundle.hpp"

namespace claimgate {

// Tells whether two runs saw the same graphs, metadata and claims, wherever the tree was checked out
// and with whichever line ends. Tensor data is left out.
std::string tree_hash(std::span<const Bundle> bundles);

}  // namespace claimgate
