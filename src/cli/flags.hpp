#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/spelling.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace claimgate::cli {

// Turns a word into a flag's value, or throws an Error.
void assign(std::string& target, const std::string& word);
void assign(std::filesystem::path& target, const std::string& word);
void assign(int& target, const std::string& word);     // 0 or more.
void assign(double& target, const std::string& word);  // More than 0.

template <class T>
void assign(std::optional<T>& target, const std::string& word) {
    assign(target.emplace(), word);
}

// Declares a command's flags. It keeps CLI11, which is slow to compile, inside one source file.
// `names` is "--long,--alias", or a bare word for a positional argument.
class Flags {
public:
    using Take = std::function<void(const std::string&)>;

    class Flag {
    public:
        explicit Flag(CLI::Option* option) : option_(option) {}
        Flag required();
        // Read when the flag is not given.
        Flag environment(const std::string& variable);
        Flag hidden();

    private:
        CLI::Option* option_;
    };

    explicit Flags(CLI::App& app) : app_(&app) {}

    // Later flags are listed under this heading in the help.
    void heading(const std::string& title);

    // Also takes `=true` and `=false`.
    Flag toggle(const std::string& names, bool& target, const std::string& help);

    // If the flag is repeated, only its last value is taken.
    Flag call(const std::string& names, const std::string& value_name, const std::string& help, Take take);
    // If the flag is repeated, each of its values is taken.
    Flag call_each(const std::string& names, const std::string& value_name, const std::string& help,
                   Take take);

    template <class T>
    Flag value(const std::string& names, const std::string& value_name, T& target, const std::string& help) {
        return call(names, value_name, help, [&target](const std::string& word) { assign(target, word); });
    }

    template <class T>
    Flag values(const std::string& names, const std::string& value_name, std::vector<T>& target,
                const std::string& help) {
        return call_each(names, value_name, help,
                         [&target](const std::string& word) { assign(target.emplace_back(), word); });
    }

    template <class T, class Spelling>
    Flag choice(const std::string& names, const Spelling& spelling, T& target, const std::string& help) {
        return call(names, join(spelling.words, "|"), help, [&target, spelling](const std::string& word) {
            const auto known = spelling.find(word);
            if (!known) {
                throw Error(spelling.unknown(word));
            }
            target = *known;  // NOLINT(bugprone-optional-value-conversion): T may be an optional.
        });
    }

    // A flag that is known but not offered. Using it, with or without a value, is an error that gives
    // `advice`.
    void refuse(const std::string& names, const std::string& advice);

private:
    CLI::App* app_;
};

}  // namespace claimgate::cli
