#pragma once

#include "hipdnn/backend.hpp"

namespace claimgate::hipdnn {

// The backend's engines, under their own names. hipDNN passes over a plugin that does not load or start,
// and then every graph would look declined; this throws instead.
std::vector<ListedEngine> working_engines(const Backend& backend, bool plugin_was_named);

}  // namespace claimgate::hipdnn
