#include "catalog/engine_config.hpp"

#include <algorithm>
#include <cmath>

#define TOML_ENABLE_FORMATTERS 0
// toml++ 3.3 asserts on some malformed input, such as a lone `[[`, just before it would report it.
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

namespace claimgate {
namespace {

constexpr auto validator_kinds =
    spell<Validator::Kind>("validator", "allclose", "allclose_matching_infinities", "rms");

[[noreturn]] void fail_at(const toml::source_region& region, const std::string& cause) {
    throw Error({region.path ? *region.path : "", static_cast<int>(region.begin.line),
                 static_cast<int>(region.begin.column)},
                cause);
}

// A TOML table whose getters complain with a line and column.
class Table {
public:
    // A key of a newer harness is passed over, but one that looks like a slip for ours is an error.
    Table(const toml::node& node, std::initializer_list<std::string_view> keys) : table_(node.as_table()) {
        if (table_ == nullptr) {
            fail_at(node.source(), "expected a table");
        }
        for (const auto& [key, value] : *table_) {
            if (const auto nearest = nearest_word(key.str(), keys); nearest && *nearest != key.str()) {
                fail_at(key.source(), unknown_word("key", key.str(), keys));
            }
        }
    }

    bool has(std::string_view key) const { return table_->contains(key); }

    const toml::node& operator[](std::string_view key) const {
        if (!has(key)) {
            fail_at(table_->source(), sformat("the key \"{}\" is missing", key));
        }
        return *table_->get(key);
    }

    std::string text(std::string_view key) const { return text_of((*this)[key]); }

    double amount(std::string_view key) const {
        const std::optional<double> number = (*this)[key].value<double>();
        if (!number || !std::isfinite(*number) || *number < 0) {
            fail_at((*this)[key].source(), sformat("{} must be a finite number of 0 or more", key));
        }
        return *number;
    }

    const toml::array& array(std::string_view key) const {
        static const toml::array none;
        if (has(key) && !(*this)[key].is_array()) {
            fail_at((*this)[key].source(), sformat("{} must be an array", key));
        }
        return has(key) ? *(*this)[key].as_array() : none;
    }

    std::vector<std::string> words(std::string_view key) const {
        std::vector<std::string> found;
        for (const toml::node& item : array(key)) {
            found.push_back(text_of(item));
        }
        return found;
    }

    std::vector<std::string> patterns(std::string_view key) const {
        if (const toml::node& node = (*this)[key]; array(key).empty()) {
            fail_at(node.source(), sformat("{} must hold at least one pattern", key));
        }
        return words(key);
    }

private:
    static std::string text_of(const toml::node& node) {
        if (!node.is_string() || node.as_string()->get().empty()) {
            fail_at(node.source(), "expected a string that is not empty");
        }
        return node.as_string()->get();
    }

    const toml::table* table_;
};

// toml++ limits the nesting of values but not of dotted keys, and frees its tables recursively.
void check_size(const fs::path& file, std::string_view text) {
    constexpr std::size_t max_size = 1 << 20;
    constexpr std::ptrdiff_t max_dots_on_a_line = 1000;
    if (text.size() > max_size) {
        throw Error({file.string()}, sformat("the file is too large; the limit is {}", byte_size(max_size)));
    }
    int number = 0;
    for (const std::string_view line : split(text, '\n')) {
        ++number;
        if (std::ranges::count(line, '.') > max_dots_on_a_line) {
            throw Error({file.string(), number, 1},
                        sformat("the line has more than {} dots; split it", with_commas(max_dots_on_a_line)));
        }
    }
}

toml::table parse_toml(const fs::path& file) {
    const std::string text = read_text(file);
    check_size(file, text);
    try {
        return toml::parse(text, file.string());
    } catch (const toml::parse_error& error) {
        fail_at(error.source(), sformat("not valid TOML: {}", error.description()));
    }
}

Validator parse_validator(const Table& entry) {
    const auto kind = validator_kinds.find(entry.text("validator"));
    if (!kind) {
        fail_at(entry["validator"].source(), validator_kinds.unknown(entry.text("validator")));
    }
    return {*kind, *kind == Validator::Kind::Rms ? entry.amount("rms_threshold") : 0};
}

std::vector<std::string> parse_platforms(const Table& entry) {
    constexpr std::array<std::string_view, 2> known{"linux", "windows"};
    std::vector<std::string> platforms = entry.words("platforms");
    for (const std::string& platform : platforms) {
        if (std::ranges::find(known, platform) == known.end()) {
            fail_at(entry["platforms"].source(), unknown_word("platform", platform, known));
        }
    }
    return platforms;
}

bool any_glob(const std::vector<std::string>& patterns, std::string_view text) {
    return std::ranges::any_of(patterns,
                               [&](const std::string& pattern) { return glob_matches(pattern, text); });
}

}  // namespace

EngineConfig::EngineConfig(const fs::path& file) {
    const toml::table document = parse_toml(file);
    const Table root(
        document, {"meta", "test_skips", "tolerance_overrides", "validator_overrides", "exact_pass_skips"});
    if (!root.has("meta")) {
        throw Error({file.string()}, "the file must start with `[meta]` and `version = 1`");
    }
    if (const toml::node& version = Table(root["meta"], {"version"})["version"];
        version.value<std::int64_t>() != 1) {
        fail_at(version.source(), "this version is not known; 1 is");
    }
    for (const toml::node& node : root.array("test_skips")) {
        const Table entry(node, {"filters", "archs", "platforms", "reason"});
        skips_.push_back(
            {entry.patterns("filters"), entry.words("archs"), parse_platforms(entry), entry.text("reason")});
    }
    for (const toml::node& node : root.array("tolerance_overrides")) {
        const Table entry(node, {"filters", "atol", "rtol"});
        tolerances_.push_back({entry.patterns("filters"), {entry.amount("atol"), entry.amount("rtol")}});
    }
    for (const toml::node& node : root.array("validator_overrides")) {
        const Table entry(node, {"filters", "tensors", "validator", "rms_threshold"});
        validators_.push_back({entry.patterns("filters"), entry.patterns("tensors"), parse_validator(entry)});
    }
    for (const toml::node& node : root.array("exact_pass_skips")) {
        const Table entry(node, {"filters", "reason"});
        entry.text("reason");  // For whoever reads the file.
        std::ranges::copy(entry.patterns("filters"), std::back_inserter(inexact_));
    }
}

EngineConfig EngineConfig::for_engine(const fs::path& location, const std::string& engine) {
    if (!fs::is_directory(location)) {
        return EngineConfig(location);
    }
    const fs::path own = location / (engine + ".toml");
    return fs::exists(own) ? EngineConfig(own) : EngineConfig();
}

std::optional<std::string> EngineConfig::skip_reason(std::string_view test_name, std::string_view raw_arch,
                                                     std::string_view platform) const {
    const auto in_arch = [&](const std::string& part) {
        return raw_arch.find(part) != std::string_view::npos;
    };
    for (const Skip& skip : skips_) {
        if (any_glob(skip.filters, test_name) &&
            (skip.archs.empty() || std::ranges::any_of(skip.archs, in_arch)) &&
            (skip.platforms.empty() || any_glob(skip.platforms, platform))) {
            return skip.reason;
        }
    }
    return std::nullopt;
}

std::optional<FixedTolerance> EngineConfig::tolerance(std::string_view test_name) const {
    const auto last =
        std::find_if(tolerances_.rbegin(), tolerances_.rend(),
                     [&](const ToleranceOverride& entry) { return any_glob(entry.filters, test_name); });
    return last != tolerances_.rend() ? std::optional(last->tolerance) : std::nullopt;
}

std::optional<Validator> EngineConfig::validator(std::string_view test_name, const Tensor& tensor) const {
    const auto last =
        std::find_if(validators_.rbegin(), validators_.rend(), [&](const ValidatorOverride& entry) {
            return any_glob(entry.filters, test_name) &&
                   (any_glob(entry.tensors, tensor.name) ||
                    any_glob(entry.tensors, sformat("uid={}", tensor.uid)));
        });
    return last != validators_.rend() ? std::optional(last->validator) : std::nullopt;
}

bool EngineConfig::skips_exact_pass(std::string_view test_name) const {
    return any_glob(inexact_, test_name);
}

}  // namespace claimgate
