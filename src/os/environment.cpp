#include "os/environment.hpp"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace claimgate::os {

void set_environment_variable(const char* name, const char* value) {
#ifdef _WIN32
    const int failure = ::_putenv_s(name, value);
#else
    const int failure = ::setenv(name, value, 1) == 0 ? 0 : errno;
#endif
    if (failure != 0) {
        throw std::system_error(failure, std::generic_category(), name);
    }
}

}  // namespace claimgate::os
