#pragma once

#include <string>
#include <string_view>

namespace claimgate {

inline constexpr char32_t replacement_character = 0xFFFD;

// Removes the first character from UTF-8 text that is not empty. A malformed byte reads as U+FFFD.
char32_t take_code_point(std::string_view& text);

void append_utf8(std::string& text, char32_t point);

// A text file's bytes as UTF-8 with no byte-order mark. UTF-16 and UTF-32 are converted.
std::string decode_text(std::string bytes);

}  // namespace claimgate
