#pragma once

#include "os/process.hpp"

// A Command in the form that CreateProcess takes.
namespace claimgate::os {

// The current folder is not searched, as it would be by the system. Throws std::system_error.
std::wstring program_file(const Command& command);

// Quoted so that the child's C runtime splits it into the same arguments.
std::wstring command_line(const Command& command);

std::wstring environment_block(const Command& command);

}  // namespace claimgate::os
