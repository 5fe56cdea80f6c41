#include "base/error.hpp"

namespace claimgate {

std::string Place::describe() const {
    return line == 0 ? file : sformat("{}:{}:{}", file, line, column);
}

Error::Error(Place place, const std::string& cause)
    : std::runtime_error(place.file.empty() ? cause : sformat("{}: {}", place.describe(), cause)),
      place_(std::move(place)),
      cause_(cause) {}

}  // namespace claimgate
