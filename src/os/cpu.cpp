#include "os/cpu.hpp"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/prctl.h>
#endif

namespace claimgate::os {

VectorUnit widest_vector_unit() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        // Only the Xeon Phi has AVX-512 without DQ, BW and VL.
        return __builtin_cpu_supports("avx512dq") ? VectorUnit::Avx512 : VectorUnit::Avx2;
    }
#endif
    return VectorUnit::Baseline;
}

std::string_view processor_family() {
#if defined(__x86_64__)
    return "x86_64";
#elif defined(__aarch64__)
    return "aarch64";
#else
    return CLAIMGATE_PROCESSOR;
#endif
}

std::string instruction_set() {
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
    return "generic";
#elif defined(__aarch64__)
#ifdef __linux__
    // The call fails where there is no SVE.
    if (const int setting = ::prctl(PR_SVE_GET_VL); setting >= 0) {
        return "sve_" + std::to_string(8 * (setting & PR_SVE_VL_LEN_MASK));
    }
#endif
    return "asimd";
#else
    return std::string(processor_family());
#endif
}

}  // namespace claimgate::os
