#include "base/json_writer.hpp"

#include <algorithm>
#include <cmath>

#include "base/unicode.hpp"

namespace claimgate::json {
namespace {

bool needs_escape(char byte) {
    const auto code = static_cast<unsigned char>(byte);
    return code < ' ' || code > '~' || code == '"' || code == '\\';
}

void append_escape(std::string& out, std::uint32_t point) {
    constexpr std::u32string_view named = U"\"\\\b\f\n\r\t";
    if (const std::size_t index = named.find(point); index != std::u32string_view::npos) {
        out += {'\\', "\"\\bfnrt"[index]};
    } else if (point < 0x10000) {
        out += sformat("\\u{:04x}", point);
    } else {
        append_escape(out, 0xD800 + ((point - 0x10000) >> 10));
        append_escape(out, 0xDC00 + (point & 0x3FF));
    }
}

}  // namespace

void Writer::break_line() {
    if (layout_ == Layout::Indented) {
        text_.append(1, '\n').append(2 * depth_, ' ');
    }
}

void Writer::separate() {
    if (after_ == After::Item) {
        text_ += ',';
    }
    if (after_ != After::Key) {
        break_line();
    }
    after_ = After::Item;
}

Writer& Writer::open(char bracket) {
    separate();
    text_ += bracket;
    ++depth_;
    after_ = After::Opening;
    return *this;
}

Writer& Writer::close(char bracket) {
    --depth_;
    if (after_ != After::Opening) {
        break_line();
    }
    text_ += bracket;
    after_ = After::Item;
    return *this;
}

Writer& Writer::literal(std::string_view spelling) {
    separate();
    text_ += spelling;
    return *this;
}

Writer& Writer::key(std::string_view name) {
    value(name);
    text_ += ':';
    if (layout_ == Layout::Indented) {
        text_ += ' ';
    }
    after_ = After::Key;
    return *this;
}

Writer& Writer::value(std::string_view text) {
    separate();
    text_ += '"';
    while (!text.empty()) {
        const auto plain = static_cast<std::size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
        text_ += text.substr(0, plain);
        text.remove_prefix(plain);
        if (!text.empty()) {
            append_escape(text_, take_code_point(text));
        }
    }
    text_ += '"';
    return *this;
}

Writer& Writer::value(double number) {
    if (number == 0 && std::signbit(number)) {
        return literal("-0.0");  // A reader would take -0 for the integer.
    }
    return std::isfinite(number) ? literal(sformat("{}", number)) : null();
}

Writer& Writer::value(const Value& tree, KeyOrder order) {
    switch (tree.kind()) {
    case Kind::Null:
        return null();
    case Kind::Boolean:
        return value(tree.boolean());
    case Kind::Integer:
        return value(tree.integer());
    case Kind::Real:
        return value(tree.number());
    case Kind::String:
        return value(tree.string());
    case Kind::Array:
        begin_array();
        for (const Value& item : tree.items()) {
            value(item, order);
        }
        return end_array();
    case Kind::Object:
        break;
    }
    std::span<const Member> members = tree.members();
    std::vector<Member> sorted;
    if (order == KeyOrder::Sorted) {
        sorted.assign(members.begin(), members.end());
        std::ranges::sort(sorted, {}, &Member::key);
        members = sorted;
    }
    begin_object();
    for (const Member& member : members) {
        key(member.key).value(member.value, order);
    }
    return end_object();
}

}  // namespace claimgate::json
