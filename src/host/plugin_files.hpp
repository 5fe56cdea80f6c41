#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "os/process.hpp"

namespace claimgate {

// The folder of the plugins that came with this executable.
fs::path shipped_plugin_folder();

// The folder of the Python package, and of what starts an interpreter.
fs::path python_folder();
// Runs a script of that folder: unbuffered, so that the last words before a crash arrive, and leaving no
// bytecode.
os::Command python_command(const std::optional<std::string>& interpreter, std::string_view script);

bool is_python_plugin(const fs::path& file);

// The plugins of a run that names none, in rank order: those in $CLAIMGATE_PLUGIN_DIR if that is set,
// else the shipped ones.
std::vector<fs::path> default_plugins();

// `article` is a file, or a shipped plugin's short name. Throws an Error if it is neither.
fs::path find_plugin(const std::string& article);

// The plugins in a folder, by name, with the example last.
std::vector<fs::path> plugins_in(const fs::path& folder);

}  // namespace claimgate
