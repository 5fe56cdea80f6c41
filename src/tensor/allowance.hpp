#pragma once

#include <set>

#include "base/spelling.hpp"

namespace claimgate {

// A way of trading accuracy for speed, which an engine may take only where its configuration says so.
enum class Allowance {
    Tf32,
    Half,
    BFloat16,
    NarrowPartialSums,
    Winograd,
    Fft,
    ApproximateFunctions,
    TruncatingStores,
    BFloat16Tensors
};
inline constexpr auto allowance_names =
    spell<Allowance>("allowance", "tf32", "half", "bfloat16", "narrow-partial-sums", "winograd", "fft",
                     "approximate-functions", "truncating-stores", "bfloat16-tensors");

using Allowances = std::set<Allowance>;

}  // namespace claimgate
