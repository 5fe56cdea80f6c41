#pragma once

#include "base/files.hpp"
#include "base/unicode.hpp"

// The lines of a log of any length, in bounded memory.
namespace claimgate {

using LineHandler = std::function<void(std::string_view)>;

// Of a line that is over 1 MiB, only the last 1 MiB is sure to be kept.
void split_lines(const ByteSource& next_block, const LineHandler& on_line);

// One file can hold many logs.
struct LogHandler {
    LineHandler on_line;
    std::function<void(const std::string& name)> on_end = [](const std::string&) {};
};

// Told an archive's name, whether that lies in another, and a member's path. False ends the reading.
using MemberCheck = std::function<bool(const std::string& archive, bool is_nested, const fs::path& member)>;

// Reads a file by its content and not its name: text, compressed or not, or a zip or tar of such files. "-"
// is standard input. Nothing is unpacked to disk. Throws an Error if it is damaged; false if `check` stopped
// it.
bool read_lines(const fs::path& file, const LogHandler& handler, const MemberCheck& check = {});

// Without a terminal's colour codes.
std::string without_colour(std::string_view text);

}  // namespace claimgate
