#pragma once

#include "os/cpu.hpp"

namespace claimgate {

// As && and ||, but with no branch, which would keep a loop from being vectorized.
inline bool both(bool a, bool b) {
    return a & b;
}

inline bool either(bool a, bool b) {
    return a | b;
}

#ifdef __x86_64__
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(Loop loop) {
    return loop();
}

template <class Loop>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl"), gnu::flatten]] auto with_avx512(Loop loop) {
    return loop();
}
#endif

// Runs a plain loop with the processor's wider vectors, if it has any. Nothing is fused, so the bits are the
// same either way. The loop should capture by value, or the compiler must fear that it writes its own bounds.
template <class Loop>
auto vectorized(Loop loop) {
#ifdef __x86_64__
    static const os::VectorUnit unit = os::widest_vector_unit();
    if (unit == os::VectorUnit::Avx512) {
        return with_avx512(loop);
    }
    if (unit == os::VectorUnit::Avx2) {
        return with_avx2(loop);
    }
#endif
    return loop();
}

}  // namespace claimgate
