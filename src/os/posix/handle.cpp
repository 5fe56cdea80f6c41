#include <unistd.h>

#include "os/posix/descriptor.hpp"

namespace claimgate::os {

Handle::~Handle() {
    if (*this) {
        ::close(fd(*this));
    }
}

}  // namespace claimgate::os
