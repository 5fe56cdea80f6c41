#pragma once

#include <set>

#include "base/json.hpp"
#include "base/spelling.hpp"

namespace claimgate {

// The kinds of input on which a `full` case is run, in the order in which they are.
enum class Pass { Ordinary, Exact, LargeValues, LargeMean, SmallValues, FullRange, Masked, NonFinite };
inline constexpr auto pass_names = spell<Pass>("pass", "ordinary", "exact", "large-values", "large-mean",
                                               "small-values", "full-range", "masked", "non-finite");

using Passes = std::set<Pass>;

// Libraries differ by design on what is not finite, so that pass runs only when asked for.
inline Passes default_passes() {
    return {Pass::Ordinary,    Pass::Exact,     Pass::LargeValues, Pass::LargeMean,
            Pass::SmallValues, Pass::FullRange, Pass::Masked};
}

// Of a JSON array of names, which may be absent. Throws an Error with its place.
inline Passes passes_in(const json::Value* names) {
    Passes passes;
    for (const json::Value& name : names != nullptr ? names->items() : std::span<const json::Value>()) {
        passes.insert(name.word(pass_names));
    }
    return passes;
}

}  // namespace claimgate
