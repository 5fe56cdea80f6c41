#include "numerics/reference/gemm/kernel_template.hpp"

namespace claimgate::numerics {

constinit const Kernels avx512_kernels = Avx512Kernels::kernels;

}  // namespace claimgate::numerics
