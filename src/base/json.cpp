#include "base/json.hpp"

#include <algorithm>
#include <array>

#include "base/json_source.hpp"
#include "base/text.hpp"

namespace claimgate::json {

std::vector<std::int64_t> Value::integers() const {
    std::vector<std::int64_t> numbers;
    numbers.reserve(items().size());
    for (const Value& item : items()) {
        numbers.push_back(item.integer());
    }
    return numbers;
}

const Value* Value::find(std::string_view key) const {
    for (const Member& member : members()) {
        if (member.key == key) {
            return &member.value;
        }
    }
    return nullptr;
}

const Value* Value::given(std::string_view key) const {
    const Value* value = find(key);
    return value != nullptr && !value->is_null() ? value : nullptr;
}

const Value& Value::operator[](std::string_view key) const {
    if (const Value* value = find(key)) {
        return *value;
    }
    for (const Member& member : members()) {
        if (lowercase(trim(member.key)) == key) {
            throw Error(member.place(), unknown_word("key", member.key, {&key, 1}));
        }
    }
    fail(sformat("the key \"{}\" is missing", key));
}

std::string_view Value::source_text() const {
    return source_ != nullptr ? source_->text_of(token_) : std::string_view{};
}

Place Value::place() const {
    return source_ != nullptr ? source_->place_of(&source_text().front()) : Place{};
}

Place Member::place() const {
    const Source* source = value.source_;
    return source != nullptr ? source->place_of(&source->text_of(value.token_ - 1).front()) : Place{};
}

void Value::fail(const std::string& cause) const {
    throw Error(place(), cause);
}

void Value::fail_expecting(Kind kind) const {
    constexpr std::array names{"null",     "true or false", "a 64-bit integer", "a number",
                               "a string", "an array",      "an object"};
    const std::string_view written = source_text();
    const bool quotable = kind_ < Kind::Array && !written.empty() && written.size() <= 60;
    fail(sformat("expected {}, found {}", names[static_cast<std::size_t>(kind)],
                 quotable ? written : names[static_cast<std::size_t>(kind_)]));
}

template <class T>
const T* Arena::copy(std::span<const T> parts) {
    if (parts.empty()) {
        return nullptr;
    }
    auto* start = static_cast<T*>(memory_.allocate(parts.size_bytes(), alignof(T)));
    std::uninitialized_copy(parts.begin(), parts.end(), start);
    return start;
}

Value Arena::array(std::span<const Value> items, const Value& original) {
    Value value = original;
    value.kind_ = Kind::Array;
    value.size_ = static_cast<std::uint32_t>(items.size());
    value.payload_.items = copy(items);
    return value;
}

Value Arena::object(std::span<const Member> members, const Value& original) {
    Value value = original;
    value.kind_ = Kind::Object;
    value.size_ = static_cast<std::uint32_t>(members.size());
    value.payload_.members = copy(members);
    return value;
}

Value Arena::string(std::string_view text, const Value& original) {
    Value value = original;
    value.kind_ = Kind::String;
    value.size_ = static_cast<std::uint32_t>(text.size());
    value.payload_.characters = copy(std::span(text));
    return value;
}

void require_known_keys(const Value& object, std::initializer_list<std::string_view> keys) {
    for (const Member& member : object.members()) {
        if (std::ranges::find(keys, member.key) == keys.end()) {
            throw Error(member.place(), unknown_word("key", member.key, keys));
        }
    }
}

std::span<const Value> items_under(const Value& object, std::string_view key) {
    return object.given(key) != nullptr ? object[key].items() : std::span<const Value>();
}

}  // namespace claimgate::json
