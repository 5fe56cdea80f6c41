#pragma once

#include "results/plugin_info.hpp"

// Descriptions of GPUs that need not be here. docs/targets.md has their format.
namespace claimgate {

// What --target takes in place of any description.
inline constexpr std::string_view present_device = "present";

// As one line of JSON. `target` is the arch of a shipped one, or a file. Throws an Error if it is neither.
std::string description_of(const std::string& target);
std::string arch_of_target(const std::string& target);

// The text of a file for --target, from all that these engines say of their one device.
std::string saved_description(const std::vector<EngineInfo>& engines);

}  // namespace claimgate
