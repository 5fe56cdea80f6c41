#pragma once

#include <set>

#include "base/json.hpp"
#include "base/spelling.hpp"

namespace claimgate {

// The kinds of input on which a `full` case is run, in the order in which they are.
enum class Pass { Ordinary, Exact, LargeValues, LargeMean, FullRange, NonFinite };
inline constexpr auto pass_names =
    spell<Pass>("pass", "ordinary", "exact", "large-values", "large-mean", "full-range", "non-finite");

using Passes = std::set<Pass>;

// Libraries differ by design on what is not finite, so that pass runs only when asked for.
inline Passes default_passes() {
    return {Pass::Ordinary, Pass::Exact, Pass::LargeValues, Pass::LargeMean, Pass::FullRange};
}

inline std::vector<std::string_view> names_of(const Passes& passes) {
    std::vector<std::string_view> names;
    names.reserve(passes.size());
    for (const Pass pass : passes) {
        names.push_back(pass_names[pass]);
    }
    return names;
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
