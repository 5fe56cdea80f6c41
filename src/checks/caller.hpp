#pragma once

#include <string_view>

namespace claimgate::checks {

// claimgate.check() starts this executable as `claimgate --for-caller`.
inline constexpr std::string_view caller_flag = "--for-caller";

// Judges one check of the parent process, which runs the kernel whenever it is asked to. So the kernel can be
// debugged there, and still cannot reach what is expected of it. The other end is
// python/claimgate/checking/judge.py.
void judge_for_caller();

}  // namespace claimgate::checks
