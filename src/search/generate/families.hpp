#pragma once

#include <span>

#include "search/generate/sketch.hpp"

namespace claimgate::search {

// One kind of op that random graphs start with.
struct Family {
    std::string_view name;  // Its node type without "Attributes", or a kind of Pointwise.
    Graph (*draw)(Sketch&);
    std::optional<PointwiseMode> mode;
};

std::span<const Family> all_families();

// Those whose name starts so, in any case; or a pointwise mode. Throws an Error if there is none.
std::vector<Family> families_named(std::string_view word);

}  // namespace claimgate::search
