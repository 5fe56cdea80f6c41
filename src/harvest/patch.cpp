#include "harvest/patch.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/format.hpp"

namespace claimgate {
namespace {

constexpr std::size_t context_lines = 3;

struct PatchLine {
    char sign;  // A space, + or -.
    std::string_view text;
    bool is_shown = false;
};

// Each with its line end, if it has one.
std::vector<std::string_view> lines_of(std::string_view text) {
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        const std::size_t end = text.find('\n');
        lines.push_back(end == std::string_view::npos ? text : text.substr(0, end + 1));
        text.remove_prefix(lines.back().size());
    }
    return lines;
}

using Lines = std::span<const std::string_view>;

// Where a line stands that each side has once: the first from the middle on, such as a case's id.
std::optional<std::pair<std::size_t, std::size_t>> find_anchor(Lines before, Lines after) {
    std::unordered_map<std::string_view, std::array<std::vector<std::size_t>, 2>> places;
    for (std::size_t i = 0; i < before.size() + after.size(); ++i) {
        i < before.size() ? places[before[i]][0].push_back(i)
                          : places[after[i - before.size()]][1].push_back(i - before.size());
    }
    for (std::size_t step = 0; step < before.size(); ++step) {
        const std::size_t at = (before.size() / 2 + step) % before.size();
        if (const auto& [old_places, new_places] = places[before[at]];
            old_places.size() == 1 && new_places.size() == 1) {
            return std::pair(at, new_places.front());
        }
    }
    return std::nullopt;
}

void align(Lines before, Lines after, std::vector<PatchLine>& lines) {  // NOLINT(misc-no-recursion)
    const auto add = [&](char sign, Lines texts) {
        for (const std::string_view text : texts) {
            lines.push_back({sign, text});
        }
    };
    const std::size_t head = std::ranges::mismatch(before, after).in1 - before.begin();
    add(' ', before.first(head));
    before = before.subspan(head);
    after = after.subspan(head);
    const std::size_t tail =
        std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first - before.rbegin();
    const Lines gone = before.first(before.size() - tail);
    const Lines come = after.first(after.size() - tail);
    if (const auto anchor = find_anchor(gone, come)) {
        align(gone.first(anchor->first), come.first(anchor->second), lines);
        align(gone.subspan(anchor->first), come.subspan(anchor->second), lines);
    } else {
        add('-', gone);
        add('+', come);
    }
    add(' ', before.last(tail));
}

std::vector<PatchLine> compare_lines(std::string_view before, std::string_view after) {
    std::vector<PatchLine> lines;
    align(lines_of(before), lines_of(after), lines);
    for (std::size_t i = 0; i < lines.size(); ++i) {
        const std::size_t end = std::min(i + context_lines + 1, lines.size());
        for (std::size_t near = i - std::min(i, context_lines); lines[i].sign != ' ' && near < end; ++near) {
            lines[near].is_shown = true;
        }
    }
    return lines;
}

// As git spells a path in a patch.
std::string quoted_path(std::string_view side, std::string_view path) {
    std::string spelled(side);
    for (const char letter : path) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool is_plain = byte > ' ' && byte < 0x7F && letter != '"' && letter != '\\';
        spelled += is_plain ? std::string(1, letter) : sformat("\\{:03o}", byte);
    }
    return spelled.size() == side.size() + path.size() ? spelled : sformat("\"{}\"", spelled);
}

// An empty range is named by the line before it.
std::string line_range(std::size_t lines_before, std::size_t count) {
    return sformat("{},{}", lines_before + (count > 0 ? 1 : 0), count);
}

}  // namespace

std::string make_patch(std::string_view path, std::optional<std::string_view> before,
                       std::string_view after) {
    const std::string old_name = quoted_path("a/", path);
    const std::string new_name = quoted_path("b/", path);
    std::string patch =
        sformat("diff --git {} {}\n{}--- {}\n+++ {}\n", old_name, new_name,
                before ? "" : "new file mode 100644\n", before ? old_name : "/dev/null", new_name);
    const std::vector<PatchLine> lines = compare_lines(before.value_or(""), after);
    std::size_t old_line = 0;
    std::size_t new_line = 0;
    for (auto line = lines.begin(); line != lines.end();) {
        const bool is_hunk = line->is_shown;
        std::string hunk;
        std::size_t old_count = 0;
        std::size_t new_count = 0;
        for (; line != lines.end() && line->is_shown == is_hunk; ++line) {
            old_count += line->sign != '+' ? 1 : 0;
            new_count += line->sign != '-' ? 1 : 0;
            hunk.append(1, line->sign).append(line->text);
            hunk += line->text.ends_with('\n') ? "" : "\n\\ No newline at end of file\n";
        }
        if (is_hunk) {
            patch += sformat("@@ -{} +{} @@\n{}", line_range(old_line, old_count),
                             line_range(new_line, new_count), hunk);
        }
        old_line += old_count;
        new_line += new_count;
    }
    return patch;
}

}  // namespace claimgate
