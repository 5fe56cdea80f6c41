#pragma once

#include <string_view>

namespace claimgate::os {

enum class VectorUnit { Baseline, Avx2, Avx512 };

// The widest that both this processor and the system support, with fused multiply-add.
VectorUnit widest_vector_unit();

// The newest that they support, as claims spell it: "avx2", "avx512_core".
std::string_view instruction_set();

}  // namespace claimgate::os
