#pragma once

#include "search/shrink/shrinker.hpp"

namespace claimgate::search {

// For a case with an ONNX or PyTorch form, writes a script beside the bundle that shows the fault without
// claimgate, with its model and inputs. Gives the script's path, or why there is none; or else nothing.
std::string write_reproducer(const Shrunk& shrunk, const fs::path& bundle,
                             const std::optional<std::string>& python);

}  // namespace claimgate::search
