#pragma once

#include <string>
#include <string_view>

// The parts of a command as a user would type them: into a POSIX shell, or on Windows into PowerShell.
namespace claimgate::cli {

std::string typed_program(std::string_view file);
std::string typed_argument(std::string_view text);

// What goes before a command to set a variable for it, with the separator.
std::string typed_assignment(std::string_view name, std::string_view value);

}  // namespace claimgate::cli
