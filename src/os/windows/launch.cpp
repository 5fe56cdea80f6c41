#include "os/windows/launch.hpp"

#include "os/system.hpp"
#include "os/windows/win32.hpp"

namespace claimgate::os {
namespace {

// Backslashes stand for themselves, except in a run that ends at a double quote.
std::string quoted(const std::string& argument) {
    if (!argument.empty() && argument.find_first_of(" \t\n\v\"") == std::string::npos) {
        return argument;
    }
    std::string text = "\"";
    std::size_t backslashes = 0;
    for (const char c : argument) {
        text.append(c == '"' ? backslashes + 1 : 0, '\\') += c;
        backslashes = c == '\\' ? backslashes + 1 : 0;
    }
    return text.append(backslashes, '\\') + '"';
}

struct IgnoringCase {
    bool operator()(const std::wstring& a, const std::wstring& b) const {
        return ::CompareStringOrdinal(a.c_str(), -1, b.c_str(), -1, TRUE) == CSTR_LESS_THAN;
    }
};

}  // namespace

std::wstring program_file(const Command& command) {
    const std::string& program = command.arguments.at(0);
    const std::wstring name = widen(program);
    const bool has_folder = program.find_first_of("\\/:") != std::string::npos;
    const std::wstring folders = has_folder ? L"." : widen(environment_variable("PATH").value_or(""));
    std::wstring file = text_from([&](wchar_t* text, DWORD size) {
        return folders.empty() ? 0
                               : ::SearchPathW(folders.c_str(), name.c_str(), L".exe", size, text, nullptr);
    });
    if (file.empty()) {
        throw std::system_error(std::make_error_code(std::errc::no_such_file_or_directory),
                                "cannot start " + program);
    }
    return file;
}

std::wstring command_line(const Command& command) {
    std::string line;
    for (const std::string& argument : command.arguments) {
        line.append(line.empty() ? "" : " ").append(quoted(argument));
    }
    return widen(line);
}

std::wstring environment_block(const Command& command) {
    std::map<std::wstring, std::wstring, IgnoringCase> variables;
    for (const auto& [name, value] : command.environment) {
        variables.emplace(widen(name), widen(value));
    }
    wchar_t* const inherited = ::GetEnvironmentStringsW();
    for (std::wstring_view entry = inherited; !entry.empty(); entry = entry.data() + entry.size() + 1) {
        // Each drive's current folder is kept under a name such as "=C:".
        if (const std::size_t equals = entry.find(L'=', 1); equals != std::wstring_view::npos) {
            variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
        }
    }
    ::FreeEnvironmentStringsW(inherited);

    std::wstring block;
    for (const auto& [name, value] : variables) {
        block.append(name).append(L"=").append(value) += L'\0';
    }
    return block + L'\0';
}

}  // namespace claimgate::os
