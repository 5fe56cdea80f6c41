#include "base/unicode.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <boost/endian/conversion.hpp>
#include <boost/locale/utf.hpp>

namespace claimgate {
namespace {

namespace utf = boost::locale::utf;
using boost::endian::order;

constexpr char32_t byte_order_mark = 0xFEFF;

// UTF-16 or UTF-32, in one byte order.
template <class Unit, order Order>
struct WideForm {
    static Unit unit_at(std::string_view bytes, std::size_t at) {
        return boost::endian::endian_load<Unit, sizeof(Unit), Order>(
            reinterpret_cast<const unsigned char*>(&bytes[at]));
    }

    // With a byte-order mark, or else with four bytes of Latin characters.
    static bool starts(std::string_view bytes) {
        const auto is_latin = [&](std::size_t at) {
            return unit_at(bytes, at) > 0 && unit_at(bytes, at) < 0x100;
        };
        return (bytes.size() >= sizeof(Unit) && unit_at(bytes, 0) == byte_order_mark) ||
               (bytes.size() >= 4 && is_latin(0) && is_latin(4 - sizeof(Unit)));
    }

    // Leaves the start of a character in `bytes`.
    static std::string take_text(std::string& bytes) {
        std::vector<Unit> units(bytes.size() / sizeof(Unit));
        for (std::size_t i = 0; i < units.size(); ++i) {
            units[i] = unit_at(bytes, i * sizeof(Unit));
        }
        std::string text;
        auto taken = units.begin();
        for (auto next = taken; next != units.end(); taken = next) {
            const utf::code_point point = utf::utf_traits<Unit>::decode(next, units.end());
            if (point == utf::incomplete) {
                break;
            }
            append_utf8(text, point == utf::illegal ? replacement_character : point);
        }
        bytes.erase(0, (taken - units.begin()) * sizeof(Unit));
        return text;
    }

    static std::string encoded(std::string_view text) {
        std::vector<Unit> units;
        while (!text.empty()) {
            utf::utf_traits<Unit>::encode(take_code_point(text), std::back_inserter(units));
        }
        std::ranges::for_each(units, boost::endian::conditional_reverse_inplace<order::native, Order, Unit>);
        return {reinterpret_cast<const char*>(units.data()), units.size() * sizeof(Unit)};
    }
};

struct Encoding {
    bool (*starts)(std::string_view);
    std::string (*take_text)(std::string&);
    std::string (*encoded)(std::string_view);
};

// Null for UTF-8.
template <class... Forms>
const Encoding* find_among(std::string_view bytes) {
    static constexpr std::array all{Encoding{Forms::starts, Forms::take_text, Forms::encoded}...};
    const auto found = std::ranges::find_if(all, [&](const Encoding& each) { return each.starts(bytes); });
    return found != all.end() ? &*found : nullptr;
}

constexpr auto encoding_of =
    find_among<WideForm<std::uint32_t, order::little>, WideForm<std::uint32_t, order::big>,
               WideForm<std::uint16_t, order::little>, WideForm<std::uint16_t, order::big>>;
constexpr std::string_view mark_in_utf8 = "\xEF\xBB\xBF";

}  // namespace

char32_t take_code_point(std::string_view& text) {
    const char* next = text.data();
    const utf::code_point point = utf::utf_traits<char>::decode(next, text.data() + text.size());
    const bool is_valid = point != utf::illegal && point != utf::incomplete;
    text.remove_prefix(is_valid ? next - text.data() : 1);
    return is_valid ? point : replacement_character;
}

void append_utf8(std::string& text, char32_t point) {
    utf::utf_traits<char>::encode(point, std::back_inserter(text));
}

ByteSource one_block(std::string_view bytes) {
    return [bytes]() mutable { return std::exchange(bytes, {}); };
}

void decode_text(const ByteSource& next_block, const std::function<void(std::string_view)>& on_text) {
    std::string_view block = next_block();
    const Encoding* encoding = encoding_of(block);
    std::string left;
    for (bool is_first = true; !block.empty(); block = next_block(), is_first = false) {
        const std::string converted = encoding != nullptr ? encoding->take_text(left.append(block)) : "";
        const std::string_view text = encoding != nullptr ? converted : block;
        on_text(text.substr(is_first && text.starts_with(mark_in_utf8) ? mark_in_utf8.size() : 0));
    }
}

std::string decode_text(std::string_view bytes) {
    std::string text;
    decode_text(one_block(bytes), [&](std::string_view piece) { text += piece; });
    return text;
}

std::string encode_like(std::string_view model, std::string_view text) {
    const Encoding* encoding = encoding_of(model);
    const auto encoded = [&](std::string_view part) {
        return encoding != nullptr ? encoding->encoded(part) : std::string(part);
    };
    return (model.starts_with(encoded(mark_in_utf8)) ? encoded(mark_in_utf8) : "") + encoded(text);
}

}  // namespace claimgate
