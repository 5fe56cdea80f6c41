#include "os/posix/children.hpp"

#include <algorithm>

#include <libproc.h>

namespace claimgate::os {

std::vector<pid_t> children_of(pid_t parent) {
    constexpr int most_children = 4096;
    std::vector<pid_t> children(most_children);
    children.resize(
        std::max(::proc_listchildpids(parent, children.data(), most_children * sizeof(pid_t)), 0));
    return children;
}

}  // namespace claimgate::os
