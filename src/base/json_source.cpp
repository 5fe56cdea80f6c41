#include "base/json_source.hpp"

#include <algorithm>

namespace claimgate::json {

// Only text that the parser has accepted is ever looked up, so this needs no error handling.
void Source::index() const {
    const auto size = static_cast<std::uint32_t>(text_.size());
    std::vector<std::size_t> open;
    line_starts_.push_back(0);
    for (std::uint32_t at = 0; at < size;) {
        const std::uint32_t begin = at++;
        switch (text_[begin]) {
        case '\n':
            line_starts_.push_back(at);
            break;
        case ' ':
        case '\t':
        case '\r':
        case ',':
        case ':':
            break;
        case '{':
        case '[':
            open.push_back(tokens_.size());
            tokens_.push_back({begin, size});
            break;
        case '}':
        case ']':
            if (!open.empty()) {
                tokens_[open.back()].end = at;
                open.pop_back();
            }
            break;
        case '"':
            while (at < size && text_[at] != '"') {
                at += text_[at] == '\\' ? 2 : 1;
            }
            tokens_.push_back({begin, ++at});
            break;
        default:
            at = static_cast<std::uint32_t>(
                std::min<std::size_t>(text_.find_first_of(" \t\r\n,]}", at), size));
            tokens_.push_back({begin, at});
        }
    }
}

std::string_view Source::text_of(std::uint32_t token) const {
    std::call_once(indexed_, &Source::index, this);
    const Extent extent = tokens_.at(token);
    return text().substr(extent.begin, extent.end - extent.begin);
}

Place Source::place_of(const char* position) const {
    std::call_once(indexed_, &Source::index, this);
    const auto next_line = std::ranges::upper_bound(line_starts_, position - text_.data());
    const auto characters = std::count_if(text_.data() + *std::prev(next_line), position,
                                          [](char byte) { return (byte & 0xC0) != 0x80; });
    return {name_, static_cast<int>(next_line - line_starts_.begin()), static_cast<int>(characters) + 1};
}

}  // namespace claimgate::json
