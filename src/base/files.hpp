#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "os/file.hpp"

// Everything here throws an Error that names the file.
namespace claimgate {

namespace fs = std::filesystem;

inline constexpr std::uint64_t max_file_size = std::uint64_t{1} << 30;

// All of a file of at most `max_file_size` bytes.
std::string read_file(const fs::path& file);
// The same, as UTF-8 with no byte-order mark, however it was saved.
std::string read_text(const fs::path& file);
// Fills `bytes` from a file of exactly that size.
void read_file_into(const fs::path& file, std::span<std::byte> bytes);

// True also if neither is there. False if one cannot be read.
bool have_same_bytes(const fs::path& a, const fs::path& b);

// Whatever happens meanwhile, the file holds either its old content or all of the new. A link is
// written through, permissions are kept, and a read-only file is an error.
void replace_file(const fs::path& file, std::string_view content);
// Makes a folder that appears with all that `fill` puts into it, or not at all. It replaces one that is
// there.
void write_whole_folder(const fs::path& folder, const std::function<void(const fs::path& draft)>& fill);
// Deletes what a killed replace_file() left in the folder, of files whose names end so. No other writer of
// those may be at work.
void remove_leftovers_in(const fs::path& folder, std::string_view name_ending);

// Also creates the folders above it. Gives false if it was there.
bool create_folder(const fs::path& folder);
// Looks only at the text of the paths, not at the disk.
bool is_inside(const fs::path& path, const fs::path& folder);
// The top of the git checkout that holds a folder. Asking git would go wrong in a hook, where GIT_DIR is set.
std::optional<fs::path> checkout_around(fs::path folder);

// Writes a file piece by piece, and creates its folder. A piece reaches the system whole.
class FileWriter {
public:
    using Mode = os::OutputFile::Mode;
    explicit FileWriter(fs::path file, Mode mode = Mode::Truncate);

    void write(std::string_view piece);
    // What is not flushed is lost.
    void flush();

private:
    fs::path path_;
    os::OutputFile file_;
    std::string pending_;
};

}  // namespace claimgate
