#include "config/sizes.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <ranges>

#include "base/text.hpp"

namespace claimgate {
namespace {

bool is_name_letter(unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
}

// Names, numbers, and single other characters.
std::vector<std::string_view> tokens_of(std::string_view formula) {
    std::vector<std::string_view> tokens;
    while (!(formula = trim(formula)).empty()) {
        const auto length = std::ranges::find_if_not(formula, is_name_letter) - formula.begin();
        formula.remove_prefix(
            tokens.emplace_back(formula.substr(0, std::max<std::size_t>(length, 1))).size());
    }
    return tokens;
}

// Works out + - * / and brackets on whole numbers. A division rounds down.
class Formula {
public:
    using Lookup = std::function<std::int64_t(const std::string& name)>;

    Formula(const std::string& text, const Place& place, Lookup lookup)
        : text_(text), place_(place), lookup_(std::move(lookup)), tokens_(tokens_of(text)) {}

    std::int64_t value() {
        constexpr std::size_t most_tokens = 200;
        require(tokens_.size() <= most_tokens, "is too long");
        const std::int64_t result = sum();
        require(next_ == tokens_.size(), malformed);
        require(result >= 0, sformat("gives {}, and no extent can be negative", result));
        return result;
    }

private:
    static constexpr std::string_view malformed =
        "is neither a whole number nor a formula such as past + seq";

    void require(bool condition, std::string_view complaint) const {
        if (!condition) {
            throw Error(place_, sformat("\"{}\" {}", text_, complaint));
        }
    }

    bool take(std::string_view token) {
        const bool is_next = next_ < tokens_.size() && tokens_[next_] == token;
        next_ += is_next ? 1 : 0;
        return is_next;
    }

    std::int64_t sum() {
        std::int64_t result = term();
        for (bool adds = take("+"); adds || take("-"); adds = take("+")) {
            const std::int64_t other = term();
            require(adds ? !__builtin_add_overflow(result, other, &result)
                         : !__builtin_sub_overflow(result, other, &result),
                    "is too large");
        }
        return result;
    }

    std::int64_t term() {
        std::int64_t result = factor();
        for (bool multiplies = take("*"); multiplies || take("/"); multiplies = take("*")) {
            const std::int64_t other = factor();
            if (multiplies) {
                require(!__builtin_mul_overflow(result, other, &result), "is too large");
            } else if (other > 0 && result >= 0) {
                result /= other;
            } else {
                require(false, "divides by zero, or with a negative number");
            }
        }
        return result;
    }

    std::int64_t factor() {
        if (take("(")) {
            const std::int64_t inner = sum();
            require(take(")"), malformed);
            return inner;
        }
        require(next_ < tokens_.size() && is_name_letter(tokens_[next_].front()), malformed);
        const std::string_view token = tokens_[next_++];
        const std::optional<std::int64_t> number = parse_integer(token);
        require(number || token.front() > '9' || token.front() < '0', malformed);
        return number ? *number : lookup_(std::string(token));
    }

    const std::string& text_;
    const Place& place_;
    Lookup lookup_;
    std::vector<std::string_view> tokens_;
    std::size_t next_ = 0;
};

using ChosenValues = std::map<std::string, const std::string*>;

Extents worked_out(const Sizes& sizes, const ChosenValues& chosen) {
    const auto names = std::views::keys(sizes.dimensions);
    Extents extents;
    std::set<std::string> begun;
    const Formula::Lookup extent_of = [&](const std::string& name) {
        if (extents.contains(name)) {
            return extents.at(name);
        }
        const Place& place = sizes.dimensions.at(name).place;
        if (!begun.insert(name).second) {
            throw Error(place, sformat("the extent of \"{}\" depends on itself", name));
        }
        const auto known_extent = [&](const std::string& other) {
            if (!chosen.contains(other)) {
                throw Error(place, unknown_word("dimension", other,
                                                std::vector<std::string_view>(names.begin(), names.end())));
            }
            return extent_of(other);
        };
        const std::int64_t extent = Formula(*chosen.at(name), place, known_extent).value();
        return extents[name] = extent;
    };
    std::ranges::for_each(names, extent_of);
    return extents;
}

}  // namespace

std::set<Extents> Sizes::combinations() const {
    constexpr std::size_t most_combinations = 1024;
    constexpr std::size_t most_dimensions = 256;
    std::vector<ChosenValues> choices(1);
    for (const auto& [name, dimension] : dimensions) {
        if (dimensions.size() > most_dimensions) {
            throw Error(dimension.place, sformat("too many dimensions; the limit is {}", most_dimensions));
        }
        if (choices.size() * dimension.values.size() > most_combinations) {
            throw Error(dimension.place,
                        sformat("too many combinations; the limit is {}", with_commas(most_combinations)));
        }
        std::vector<ChosenValues> longer;
        for (ChosenValues& choice : choices) {
            for (const std::string& value : dimension.values) {
                choice[name] = &value;
                longer.push_back(choice);
            }
        }
        choices = std::move(longer);
    }
    std::set<Extents> all;
    for (const ChosenValues& choice : choices) {
        all.insert(worked_out(*this, choice));
    }
    return all;
}

bool Sizes::is_read(const std::string& name) const {
    return std::ranges::any_of(std::views::values(dimensions), [&](const Dimension& dimension) {
        return std::ranges::any_of(dimension.values, [&](const std::string& value) {
            return std::ranges::count(tokens_of(value), name) > 0;
        });
    });
}

std::string describe(const Extents& extents) {
    std::string text;
    for (const auto& [name, extent] : extents) {
        text += sformat("{}{}={}", text.empty() ? "" : " ", name, extent);
    }
    return text;
}

}  // namespace claimgate
