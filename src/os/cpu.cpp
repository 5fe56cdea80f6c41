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

std::string_view instruction_set() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) {
        if (!__builtin_cpu_supports("avx512vnni")) {
            return "avx512_core";
        }
        if (!__builtin_cpu_supports("avx512bf16")) {
            return "avx512_core_vnni";
        }
        return __builtin_cpu_supports("amx-bf16") ? "avx512_core_amx" : "avx512_core_bf16";
    }
    if (__builtin_cpu_supports("avx2")) {
        return __builtin_cpu_supports("avxvnni") ? "avx2_vnni" : "avx2";
    }
    if (__builtin_cpu_supports("avx")) {
        return "avx";
    }
    if (__builtin_cpu_supports("sse4.1")) {
        return "sse41";
    }
#endif
    return "generic";
}

}  // namespace claimgate::os
