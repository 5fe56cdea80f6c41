#include "cli/shell.hpp"

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "os/system.hpp"

namespace claimgate::cli {
namespace {

bool uses_powershell() {
    return os::platform() == "windows";
}

// PowerShell takes the four typographic single quotes for ordinary ones.
std::string powershell_string(std::string_view text) {
    std::string quoted = "'";
    while (!text.empty()) {
        const std::string_view rest = text;
        const char32_t point = take_code_point(text);
        const std::string_view character = rest.substr(0, rest.size() - text.size());
        const bool is_quote = point == U'\'' || (point >= U'\u2018' && point <= U'\u201B');
        quoted.append(character).append(is_quote ? character : "");
    }
    return quoted + '\'';
}

bool is_plain_in_powershell(std::string_view text) {
    constexpr std::string_view plain =
        R"(abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.:/\)";
    // After a single dash, the word would be split at a dot or a colon.
    return !text.empty() && text.find_first_not_of(plain) == std::string_view::npos &&
           (!text.starts_with('-') || text.starts_with("--"));
}

}  // namespace

std::string typed_program(std::string_view file) {
    return (uses_powershell() && !is_plain_in_powershell(file) ? "& " : "") + typed_argument(file);
}

std::string typed_argument(std::string_view text) {
    if (!uses_powershell()) {
        return shell_quoted(text);
    }
    return is_plain_in_powershell(text) ? std::string(text) : powershell_string(text);
}

std::string typed_assignment(std::string_view name, std::string_view value) {
    return uses_powershell() ? sformat("$env:{}={}; ", name, powershell_string(value))
                             : sformat("{}={} ", name, shell_quoted(value));
}

}  // namespace claimgate::cli
