#include "base/unicode.hpp"

#include <array>
#include <bit>
#include <optional>

namespace claimgate {
namespace {

using namespace std::string_view_literals;

bool is_character(char32_t point) {
    return point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF);
}

struct WideEncoding {
    std::string_view mark;
    bool big_endian;

    std::size_t width() const { return mark.size(); }

    char32_t unit_at(std::string_view bytes, std::size_t offset) const {
        char32_t unit = 0;
        for (std::size_t i = 0; i < width(); ++i) {
            unit = unit << 8 | static_cast<unsigned char>(bytes[offset + (big_endian ? i : width() - 1 - i)]);
        }
        return unit;
    }
};

// Without a mark, an ASCII first character gives the encoding away by its zero bytes.
std::optional<WideEncoding> wide_encoding_of(std::string_view bytes) {
    constexpr std::array<WideEncoding, 4> encodings{
        {{"\xFF\xFE\0\0"sv, false}, {"\0\0\xFE\xFF"sv, true}, {"\xFF\xFE"sv, false}, {"\xFE\xFF"sv, true}}};
    for (const WideEncoding& encoding : encodings) {
        if (bytes.size() >= encoding.width()) {
            if (const char32_t first = encoding.unit_at(bytes, 0);
                first == 0xFEFF || (first > 0 && first < 0x80)) {
                return encoding;
            }
        }
    }
    return std::nullopt;
}

std::string to_utf8(std::string_view bytes, const WideEncoding& encoding) {
    const std::size_t width = encoding.width();
    std::string text;
    for (std::size_t offset = 0; offset + width <= bytes.size(); offset += width) {
        char32_t point = encoding.unit_at(bytes, offset);
        if (width == 2 && point >> 10 == 0xD800 >> 10 && offset + 4 <= bytes.size()) {
            if (const char32_t low = encoding.unit_at(bytes, offset + 2); low >> 10 == 0xDC00 >> 10) {
                point = 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF));
                offset += 2;
            }
        }
        append_utf8(text, is_character(point) ? point : replacement_character);
    }
    return text;
}

}  // namespace

char32_t take_code_point(std::string_view& text) {
    const auto lead = static_cast<unsigned char>(text.front());
    text.remove_prefix(1);
    if (lead < 0x80) {
        return lead;
    }
    const auto followers = static_cast<std::size_t>(std::countl_one(lead) - 1);
    if (followers < 1 || followers > 3 || followers > text.size()) {
        return replacement_character;
    }
    char32_t point = lead & (0x3F >> followers);
    for (const char follower : text.substr(0, followers)) {
        if ((follower & 0xC0) != 0x80) {
            return replacement_character;
        }
        point = point << 6 | (follower & 0x3F);
    }
    constexpr std::array<char32_t, 4> smallest{0, 0x80, 0x800, 0x10000};
    if (point < smallest[followers] || !is_character(point)) {
        return replacement_character;
    }
    text.remove_prefix(followers);
    return point;
}

void append_utf8(std::string& text, char32_t point) {
    if (point < 0x80) {
        text += static_cast<char>(point);
        return;
    }
    const int followers = point < 0x800 ? 1 : (point < 0x10000 ? 2 : 3);
    text += static_cast<char>(0xFF80 >> followers | point >> 6 * followers);
    for (int i = followers - 1; i >= 0; --i) {
        text += static_cast<char>(0x80 | (point >> 6 * i & 0x3F));
    }
}

std::string decode_text(std::string bytes) {
    if (const auto encoding = wide_encoding_of(bytes)) {
        bytes = to_utf8(bytes, *encoding);
    }
    if (constexpr auto mark = "\xEF\xBB\xBF"sv; bytes.starts_with(mark)) {
        bytes.erase(0, mark.size());
    }
    return bytes;
}

}  // namespace claimgate
