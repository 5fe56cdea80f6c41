#pragma once

namespace claimgate::os {

enum class VectorUnit { Baseline, Avx2, Avx512 };

// The widest that both this processor and the system support, with fused multiply-add.
VectorUnit widest_vector_unit();

}  // namespace claimgate::os
