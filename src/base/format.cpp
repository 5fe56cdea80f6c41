#include "base/format.hpp"

#include <fmt/format.h>

namespace claimgate {

std::string vsformat(fmt::string_view pattern, fmt::format_args arguments) {
    return fmt::vformat(pattern, arguments);
}

}  // namespace claimgate
