#pragma once

#include <string_view>

namespace claimgate::os {

// The newest that both this processor and the system support, as claims spell it: "avx2", "avx512_core".
std::string_view instruction_set();

}  // namespace claimgate::os
