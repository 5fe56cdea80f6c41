#include "import/miopen/command.hpp"

#include <algorithm>

#include "import/miopen/miopen.hpp"

namespace claimgate::importing {
namespace {

const DriverFlag* find_flag(std::span<const DriverFlag> flags, std::string_view word) {
    const auto found = std::ranges::find_if(flags, [&](const DriverFlag& flag) {
        return word.starts_with("--") ? word.substr(2) == flag.name
                                      : word.size() == 2 && word[1] == flag.letter;
    });
    return found != flags.end() ? &*found : nullptr;
}

}  // namespace

std::optional<LogRecord> find_miopen_record(std::string_view line) {
    constexpr std::string_view program = "MIOpenDriver";
    const std::size_t start = line.rfind(program);
    if (start == std::string_view::npos) {
        return std::nullopt;
    }
    std::string_view command = line.substr(start + program.size());
    command = command.substr(std::min(command.find_first_of(" \t"), command.size()));
    // It may be quoted, or be one of several in a script.
    command = trim(command.substr(0, command.find_first_of("\"'`;|&>\\")));
    const std::vector<std::string_view> words = words_of(command);
    if (words.size() < 2 || !words[1].starts_with('-') || words[1] == "--help") {
        return std::nullopt;
    }
    // The library logs these flags after the shapes. A person may end a command anywhere.
    const bool is_logged = line.substr(0, start).find("Command [") != std::string_view::npos;
    const std::string_view last_flag =
        words[0].starts_with("bnorm") ? " -b " : (words[0].starts_with("CBAInfer") ? " -g " : " -t 1");
    const bool has_last_flag =
        command.find(last_flag) != std::string_view::npos && !words.back().starts_with('-');
    return LogRecord{words[0], command, !is_logged || has_last_flag};
}

DriverFlags::DriverFlags(std::span<const std::string_view> words, std::span<const DriverFlag> known,
                         std::span<const DriverFlag> ignored)
    : known_(known) {
    for (const DriverFlag& flag : known) {
        values_[flag.name] = flag.fallback;
    }
    for (; !words.empty() && words[0] != "#" && words[0] != "2"; words = words.subspan(2)) {  // 2 of "2>&1".
        if (!words[0].starts_with('-')) {
            throw Error(sformat("\"{}\" is not a flag", words[0]));
        }
        if (words.size() < 2) {
            throw Error(sformat("{} lacks its value", words[0]));
        }
        if (const DriverFlag* flag = find_flag(known, words[0])) {
            values_[flag->name] = words[1];
            given_.insert(flag->name);
        } else {
            require_expressible(find_flag(ignored, words[0]) != nullptr,
                                sformat("its flag {} is not known", words[0]));
        }
    }
}

std::int64_t DriverFlags::integer(std::string_view name) const {
    return log_integer(text(name));
}

Dims DriverFlags::spatial(std::string_view prefix, std::size_t axes) const {
    Dims sizes;
    for (const char axis : std::string_view("dhw").substr(3 - axes)) {
        sizes.push_back(integer(sformat("{}_{}", prefix, axis)));
    }
    return sizes;
}

void DriverFlags::require_default(std::string_view name) const {
    const std::string_view fallback = std::ranges::find(known_, name, &DriverFlag::name)->fallback;
    const auto is_number = [](std::string_view word) {
        return !word.empty() && word.find_first_not_of("0123456789.") == std::string_view::npos;
    };
    require_expressible(text(name) == fallback || (is_number(fallback) && is_number(text(name)) &&
                                                   log_number(text(name)) == log_number(fallback)),
                        sformat("graphs cannot say its --{} {}", name, text(name)));
}

}  // namespace claimgate::importing
