#include "base/version.hpp"

namespace claimgate {

std::string_view version() {
    return CLAIMGATE_VERSION;
}

}  // namespace claimgate
