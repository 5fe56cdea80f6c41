#include "numerics/reference/gemm/kernel_template.hpp"

namespace claimgate::numerics {

constinit const Kernels portable_kernels = PortableKernels::kernels;

}  // namespace claimgate::numerics
