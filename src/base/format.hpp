#pragma once

#include <string>

#include <fmt/core.h>

namespace claimgate {

std::string vsformat(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, without compiling {fmt} anew in every source file.
template <class... Arguments>
std::string sformat(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    return vsformat(pattern, fmt::make_format_args(arguments...));
}

}  // namespace claimgate
