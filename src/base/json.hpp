#pragma once

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace claimgate::json {

struct Member;
class Source;

// A number with no fraction is an Integer, however it was spelled.
enum class Kind : std::uint8_t { Null, Boolean, Integer, Real, String, Array, Object };

// A read-only view of JSON that lives in a Document or an Arena. It remembers where it was written, so
// each accessor can throw an Error with the file, line and column when it finds something else.
class Value {
public:
    Value() = default;

    Kind kind() const { return kind_; }
    bool is_null() const { return kind_ == Kind::Null; }
    bool is_string() const { return kind_ == Kind::String; }
    bool is_number() const { return kind_ == Kind::Integer || kind_ == Kind::Real; }
    bool is_array() const { return kind_ == Kind::Array; }
    bool is_object() const { return kind_ == Kind::Object; }

    bool boolean() const { return expect(Kind::Boolean).boolean; }
    std::int64_t integer() const { return expect(Kind::Integer).integer; }
    double number() const {
        return kind_ == Kind::Integer ? static_cast<double>(payload_.integer) : expect(Kind::Real).real;
    }
    std::string_view string() const { return {expect(Kind::String).characters, size_}; }
    std::span<const Value> items() const { return {expect(Kind::Array).items, size_}; }
    std::span<const Member> members() const;
    std::vector<std::int64_t> integers() const;

    // The enumerator that this string spells.
    template <class Spelling>
    auto word(const Spelling& spelling) const {
        if (const auto known = spelling.find(string())) {
            return *known;
        }
        fail(spelling.unknown(string()));
    }

    // A member of this object that must be there.
    const Value& operator[](std::string_view key) const;
    // Null if the key is absent.
    const Value* find(std::string_view key) const;
    // Null if the key is absent or its value is null.
    const Value* given(std::string_view key) const;
    // These give an empty text, or false, if the member is absent or null.
    std::string text(std::string_view key) const {
        return given(key) != nullptr ? std::string(given(key)->string()) : "";
    }
    bool flag(std::string_view key) const { return given(key) != nullptr && given(key)->boolean(); }

    Place place() const;
    // The bytes of its document's text that this value was read from.
    std::string_view source_text() const;
    [[noreturn]] void fail(const std::string& cause) const;

private:
    friend class Arena;
    friend class TreeBuilder;
    friend struct Member;

    union Payload {
        std::int64_t integer = 0;
        bool boolean;
        double real;
        const char* characters;
        const Value* items;
        const Member* members;
    };

    const Payload& expect(Kind kind) const {
        if (kind_ != kind) {
            fail_expecting(kind);
        }
        return payload_;
    }
    [[noreturn]] void fail_expecting(Kind kind) const;

    Payload payload_;
    const Source* source_ = nullptr;
    std::uint32_t size_ = 0;
    std::uint32_t token_ : 28 = 0;  // Counts values and keys from the start of the source.
    Kind kind_ : 4 = Kind::Null;
};

struct Member {
    std::string_view key;
    Value value;

    // Where the key was written.
    Place place() const;
};

inline std::span<const Member> Value::members() const {
    return {expect(Kind::Object).members, size_};
}

// Memory for values that are put together from parts of others, which must outlive them.
class Arena {
public:
    explicit Arena(std::size_t first_block = 4096) : memory_(first_block) {}

    // Errors about the new value name the place of `original`.
    Value array(std::span<const Value> items, const Value& original = {});
    Value object(std::span<const Member> members, const Value& original = {});
    Value string(std::string_view text, const Value& original = {});

private:
    template <class T>
    const T* copy(std::span<const T> parts);

    std::pmr::monotonic_buffer_resource memory_;
};

// Strict JSON: a comment, a trailing comma or a repeated key is an Error with its line and column.
class Document {
public:
    static constexpr std::size_t max_depth = 64;

    // `text` is UTF-8; `name` is what errors call it.
    Document(std::string text, std::string name);
    // Reads a file in any of the encodings that read_text() knows.
    static Document load(const std::string& file);

    Document(Document&&) noexcept;
    Document& operator=(Document&&) noexcept;
    ~Document();

    const Value& root() const { return root_; }
    std::string_view text() const;

private:
    std::unique_ptr<Source> source_;
    Value root_;
};

// Throws an Error at the first key that is none of these.
void require_known_keys(const Value& object, std::initializer_list<std::string_view> keys);
// Empty if the key is not given.
std::span<const Value> items_under(const Value& object, std::string_view key);

}  // namespace claimgate::json
