#include "report/markdown.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace claimgate::markdown {
namespace {

bool is_alphanumeric(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

bool is_one_of(std::string_view set, char c) {
    return set.find(c) != std::string_view::npos;
}

std::string with_entities(std::string_view words) {
    const std::string shown = printable(words);
    std::string escaped;
    for (std::size_t i = 0; i < shown.size(); ++i) {
        const bool is_inside_word = i > 0 && is_alphanumeric(shown[i - 1]) && is_alphanumeric(shown[i + 1]);
        if (is_one_of("\\`*[]<>&|~$\"", shown[i]) || (is_one_of("_:", shown[i]) && !is_inside_word)) {
            escaped += sformat("&#{};", static_cast<int>(shown[i]));
        } else {
            escaped += shown[i];
        }
    }
    return escaped;
}

// GitHub finds these after it has read the entities, so only a code element keeps them text.
bool makes_a_link(std::string_view word) {
    for (std::size_t i = 0; i + 1 < word.size(); ++i) {
        if ((word[i] == '@' && is_alphanumeric(word[i + 1])) ||
            (word[i] == '#' && is_one_of("0123456789", word[i + 1]))) {
            return true;
        }
    }
    return word.find("www.") != std::string_view::npos || word.find("://") != std::string_view::npos;
}

}  // namespace

std::string text(std::string_view words) {
    std::vector<std::string> shown;
    for (const std::string_view word : split(words, ' ')) {
        shown.push_back(makes_a_link(word) ? code(word) : with_entities(word));
    }
    return join(shown, " ");
}

std::string code(std::string_view words) {
    const bool is_plain = !words.empty() && std::ranges::all_of(words, [](char c) {
        return is_alphanumeric(c) || is_one_of("_-+./#@", c);
    });
    return is_plain ? sformat("`{}`", words) : sformat("<code>{}</code>", with_entities(words));
}

std::string row(const std::vector<std::string>& cells) {
    return sformat("| {} |\n", join(cells, " | "));
}

std::string header(const std::vector<std::string>& cells) {
    return row(cells) + row(std::vector<std::string>(cells.size(), "---"));
}

}  // namespace claimgate::markdown
