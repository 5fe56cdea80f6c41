#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace claimgate::evidence {

// Replaces private paths and names with labels such as $HOME, and device UUIDs and serial numbers too.
// It sees through letter case, either path separator, doubled separators, and the escapes of JSON, C,
// URLs and XML, on every platform: a log may quote a path in another system's spelling.
class Redactor {
public:
    // A name this long is replaced inside other words too. A shorter one, only where it stands alone.
    static constexpr std::size_t distinctive_length = 6;

    // Where two start at one place the longer wins, and of equal ones the first that was added.
    void hide_path(std::string_view path, const std::string& label);
    void hide_name(std::string_view name, const std::string& label);
    // Undoes hide_name().
    void reveal_name(std::string_view name);

    std::string operator()(std::string_view text) const;
    bool would_change(std::string_view text) const { return !find_all(text).empty(); }

    // JSON text with keys and strings redacted, but for those that are exactly a word of `vocabulary`:
    // what a format spells the same on every machine gives nothing away, and its readers need it.
    std::string json(const json::Value& root, std::span<const std::string_view> vocabulary) const;

private:
    struct Secret {
        std::string text;  // Folded.
        std::string label;
        bool stands_alone;
    };
    struct Match {
        std::size_t start;
        std::size_t end;
        std::string_view label;
    };

    // The matches are in order, and do not overlap.
    std::vector<Match> find_all(std::string_view text) const;

    std::vector<Secret> secrets_;
};

// Adds this user's and this machine's names, and the home, temporary and working folders, as both the
// system and the environment give them.
void hide_this_machine(Redactor& redactor);

// Adds a folder as it was given, and with its links resolved.
void hide_folder(Redactor& redactor, const std::string& folder, const std::string& label);

}  // namespace claimgate::evidence
