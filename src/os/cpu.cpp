#include "os/cpu.hpp"

namespace claimgate::os {

VectorUnit widest_vector_unit() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return __builtin_cpu_supports("avx512f") ? VectorUnit::Avx512 : VectorUnit::Avx2;
    }
#endif
    return VectorUnit::Baseline;
}

}  // namespace claimgate::os
