#pragma once

namespace claimgate::os {

// For libraries that are loaded later to read. No other thread may be using the environment.
void set_environment_variable(const char* name, const char* value);

}  // namespace claimgate::os
