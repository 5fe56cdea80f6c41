#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/spelling.hpp"

namespace claimgate::evidence {

enum class Format { TarGz, Zip };
inline constexpr auto formats = spell<Format>("format", "tar.gz", "zip");

// What this platform's users can open with nothing installed.
Format default_format();

inline constexpr std::uint64_t max_members = 1024;
inline constexpr std::uint64_t max_member_size = 16 << 20;
inline constexpr std::uint64_t max_jsonl_size = 256 << 20;  // These grow with the maintainer's tree.
inline constexpr std::uint64_t max_total_size = 512 << 20;  // Packed or unpacked.

using Members = std::map<std::string, std::string, std::less<>>;

// Plain files, side by side in one folder.
struct Archive {
    std::string folder;
    Members members;
};

// The bytes depend on nothing but the argument: no owner, time or mode of this machine is stored.
std::string pack(const Archive& archive, Format format);

// Reads a stranger's archive of either format, in memory. Throws an Error at the first link, special
// file, odd or repeated name, or broken limit, before reading that member.
Archive unpack(std::string_view bytes);

// Whether bytes start as one of the two formats does.
bool looks_like_archive(std::string_view start);

// Letters, digits, `_`, `-` and `.`: safe in a file name on every system.
bool is_plain_character(char c);

}  // namespace claimgate::evidence
