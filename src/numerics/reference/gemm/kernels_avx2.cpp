#include "numerics/reference/gemm/kernel_template.hpp"

namespace claimgate::numerics {

constinit const Kernels avx2_kernels = Avx2Kernels::kernels;

}  // namespace claimgate::numerics
