#include "diff/json_difference.hpp"

#include "base/hash.hpp"
#include "base/json_writer.hpp"

namespace claimgate {
namespace {

std::string spelled(const json::Value& value) {
    return json::Writer().value(value, json::KeyOrder::Sorted).text();
}

struct Differences {
    std::string first;
    std::uint64_t count = 0;
    bool is_told_in_full = true;

    void add(std::string words, bool gives_new_value = true) {
        is_told_in_full = ++count == 1 && gives_new_value;
        if (count == 1) {
            first = std::move(words);
        }
    }

    // NOLINTNEXTLINE(misc-no-recursion): JSON's depth is bounded.
    void find(const json::Value& before, const json::Value& after, const std::string& path) {
        constexpr std::size_t longest_shown = 60;
        const std::string was = spelled(before);
        const std::string is = spelled(after);
        if (was == is) {
            return;
        }
        if (before.is_object() && after.is_object()) {
            const std::string lead = path.empty() ? "" : path + '.';
            for (const auto& [key, value] : before.members()) {
                const json::Value* other = after.find(key);
                const std::string below = lead + std::string(key);
                other != nullptr ? find(value, *other, below) : add(below + " is gone");
            }
            for (const json::Member& member : after.members()) {
                if (before.find(member.key) == nullptr) {
                    add(sformat("{}{} is new", lead, member.key), false);
                }
            }
        } else if (std::max(was.size(), is.size()) <= longest_shown) {
            add(sformat("{} was {}, is {}", path, was, is));
        } else if (before.is_array() && after.is_array() && before.items().size() == after.items().size()) {
            for (std::size_t i = 0; i < before.items().size(); ++i) {
                find(before.items()[i], after.items()[i], sformat("{}[{}]", path, i));
            }
        } else {
            add(path + " changed", false);
        }
    }
};

}  // namespace

std::string state_mark(std::string_view hash) {
    constexpr std::size_t digits = 16;
    return sformat("now {}", hash.substr(0, digits));
}

std::optional<std::string> describe_difference(const json::Value& before, const json::Value& after,
                                               const std::string& path) {
    Differences found;
    found.find(before, after, path);
    if (found.count == 0) {
        return std::nullopt;
    }
    const std::string others = found.count > 1 ? ", and " + counted(found.count - 1, "more difference") : "";
    return found.is_told_in_full
               ? found.first
               : sformat("{}{} ({})", found.first, others, state_mark(sha256(spelled(after))));
}

}  // namespace claimgate
