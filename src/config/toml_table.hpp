#pragma once

#include <span>
#include <vector>

#define TOML_ENABLE_FORMATTERS 0
// toml++ 3.3 asserts on some malformed input, such as a lone `[[`, just before it would report it.
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/file_source.hpp"

namespace claimgate {

// Throws an Error with its place.
toml::table parse_toml(const fs::path& file, const FileSource& files);

Place place_of(const toml::source_region& region);

// A TOML table whose getters throw an Error with a line and column.
class TomlTable {
public:
    using Keys = std::vector<std::string_view>;

    explicit TomlTable(const toml::node& node);

    // A key that is in neither list may be a newer harness's, and gets a warning. But a slip for one of
    // `guarded` is an Error.
    void check_keys(const Keys& guarded, const Keys& others, std::vector<Error>& warnings) const;

    bool has(std::string_view key) const { return table_->contains(key); }
    const toml::node& operator[](std::string_view key) const;
    [[noreturn]] void fail_at(std::string_view key, const std::string& cause) const;

    std::string text(std::string_view key) const;
    // A finite number of 0 or more.
    double amount(std::string_view key) const;
    // These two are empty if the key is absent.
    const toml::array& array(std::string_view key) const;
    std::vector<std::string> words(std::string_view key) const;
    // A list of globs, which must not be empty.
    std::vector<std::string> patterns(std::string_view key) const;

private:
    const toml::table* table_;
};

}  // namespace claimgate
