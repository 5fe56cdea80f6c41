#pragma once

#include <vector>

#include <sys/types.h>

namespace claimgate::os {

std::vector<pid_t> children_of(pid_t parent);

}  // namespace claimgate::os
