#pragma once

#include "cli/flags.hpp"

namespace claimgate::cli {

// The flags of hipDNN's harness and of GoogleTest that change nothing here. Each is either accepted or
// refused by name, with what to use instead.
void declare_upstream_flags(Flags& flags);

}  // namespace claimgate::cli
