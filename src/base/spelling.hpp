#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace claimgate {

// How an enumeration is written in files and on the command line: one word for each value, in order.
template <class Enum, std::size_t Count>
struct Spelling {
    std::string_view what;
    std::array<std::string_view, Count> words;

    constexpr std::string_view operator[](Enum value) const {
        return words.at(static_cast<std::size_t>(value));
    }

    constexpr std::optional<Enum> find(std::string_view word) const {
        for (std::size_t i = 0; i < Count; ++i) {
            if (words[i] == word) {
                return static_cast<Enum>(i);
            }
        }
        return std::nullopt;
    }

    template <class Values>
    std::vector<std::string_view> of_all(const Values& values) const {
        std::vector<std::string_view> names;
        names.reserve(values.size());
        for (const Enum value : values) {
            names.push_back((*this)[value]);
        }
        return names;
    }

    // The complaint about a word that find() does not know.
    std::string unknown(std::string_view word) const { return unknown_word(what, word, words); }
};

template <class Enum, class... Words>
constexpr auto spell(std::string_view what, const Words&... words) {
    return Spelling<Enum, sizeof...(Words)>{what, {words...}};
}

}  // namespace claimgate
