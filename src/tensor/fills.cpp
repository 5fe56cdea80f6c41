#include "tensor/fills.hpp"

#include <algorithm>
#include <limits>

namespace claimgate {
namespace {

enum class Kind { Free, Fixed, Values };
constexpr auto kinds = spell<Kind>("kind of fill", "free", "fixed", "values");

double number_or(const json::Value& entry, std::string_view key, double fallback) {
    const json::Value* value = entry.given(key);
    return value != nullptr ? value->number() : fallback;
}

// JSON has no way to write NaN or an infinity but as text.
double element_of(const json::Value& value) {
    if (!value.is_string()) {
        return value.number();
    }
    const std::string word = lowercase(value.string());
    const double endless = std::numeric_limits<double>::infinity();
    if (word == "nan") {
        return std::numeric_limits<double>::quiet_NaN();
    }
    if (word == "inf" || word == "infinity" || word == "-inf" || word == "-infinity") {
        return word.starts_with('-') ? -endless : endless;
    }
    value.fail(R"(expected a number, "nan", "inf" or "-inf")");
}

UniformFill parse_uniform(const json::Value& entry) {
    const UniformFill fill{number_or(entry, "lo", -1), number_or(entry, "hi", 1)};
    if (fill.low > fill.high) {
        entry.fail(sformat("lo ({}) is above hi ({})", fill.low, fill.high));
    }
    return fill;
}

ListFill parse_list(const json::Value& entry) {
    const json::Value* repeat = entry.given("repeat");
    ListFill fill{.repeats = repeat == nullptr || repeat->boolean()};
    for (const json::Value& value : entry["values"].items()) {
        fill.values.push_back(element_of(value));
    }
    if (fill.values.empty()) {
        entry["values"].fail("the list of values is empty");
    }
    return fill;
}

Fill parse_fill(const json::Value& entry) {
    Fill fill;
    if (const json::Value* seed = entry.given("seed")) {
        if (seed->integer() < 0) {
            seed->fail("a seed must not be negative");
        }
        fill.seed = seed->integer();
    }
    if (const json::Value* kind = entry.given("kind")) {
        switch (kind->word(kinds)) {
        case Kind::Free:
            fill.recipe = parse_uniform(entry);
            break;
        case Kind::Fixed:
            fill.recipe = ListFill{{entry.given("value") != nullptr ? element_of(entry["value"]) : 0}};
            break;
        case Kind::Values:
            fill.recipe = parse_list(entry);
            break;
        }
    }
    return fill;
}

std::vector<std::string_view> keys_of(const json::Value& entry) {
    const json::Value* kind = entry.given("kind");
    const std::string_view word = kind != nullptr && kind->is_string() ? kind->string() : "";
    if (word == kinds[Kind::Free]) {
        return {"kind", "seed", "lo", "hi"};
    }
    if (word == kinds[Kind::Fixed]) {
        return {"kind", "seed", "value"};
    }
    if (word == kinds[Kind::Values]) {
        return {"kind", "seed", "values", "repeat"};
    }
    return {"kind", "seed"};
}

}  // namespace

std::vector<Error> unknown_fill_keys(const json::Value& inputs) {
    std::vector<Error> warnings;
    for (const auto& [uid, entry] : inputs.is_object() ? inputs.members() : std::span<const json::Member>()) {
        if (!entry.is_object()) {
            continue;
        }
        const std::vector<std::string_view> keys = keys_of(entry);
        for (const json::Member& member : entry.members()) {
            if (std::ranges::find(keys, member.key) == keys.end()) {
                warnings.emplace_back(member.place(), "in a fill, " + unknown_word("key", member.key, keys));
            }
        }
    }
    return warnings;
}

Fills parse_fills(const json::Value& inputs) {
    Fills fills;
    for (const json::Member& member : inputs.members()) {
        const auto uid = parse_integer(member.key);
        if (!uid) {
            throw Error(member.place(),
                        sformat("the key \"{}\" is not a tensor's uid", printable(member.key)));
        }
        if (!fills.emplace(*uid, parse_fill(member.value)).second) {
            throw Error(member.place(), sformat("uid {} has two fills", *uid));
        }
    }
    return fills;
}

}  // namespace claimgate
