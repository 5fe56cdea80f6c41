#include <algorithm>
#include <climits>
#include <cmath>

#include <CLI/CLI.hpp>

#include "base/version.hpp"
#include "cli/command.hpp"
#include "cli/commit.hpp"
#include "cli/upstream_flags.hpp"
#include "cli/usage.hpp"

namespace claimgate::cli {
namespace {

// As a first day goes: make a tree, run it, act on a failure, keep it true.
constexpr auto order_of_use = std::to_array<std::string_view>(
    {"init",   "sync",    "import",  "trace",   "check",    "engines", "run",
     "list",   "explain", "shrink",  "explore", "compare",  "lint",    "diff",
     "matrix", "merge",   "harvest", "golden",  "evidence", "manual",  "completion"});

std::string example_of(const CommandEntry& entry) {
    return std::string(trim(sformat("claimgate {} {}", entry.name, entry.example)));
}

std::vector<CommandEntry>& registry() {
    static std::vector<CommandEntry> entries;
    return entries;
}

std::string& program() {
    static std::string name = "claimgate";
    return name;
}

void take_naming_the_flag(const std::string& names, const Flags::Take& take, const std::string& word) {
    try {
        take(word);
    } catch (const Error& error) {
        throw Error(sformat("{}: {}", split(names, ',').front(), error.what()));
    }
}

CLI::Option* add_with_upstream_spellings(CLI::App& app, const std::string& names,
                                         const CLI::callback_t& callback, const std::string& help) {
    const auto upstream =
        std::ranges::find(upstream_spellings, split(names, ',').back(), &UpstreamSpelling::ours);
    if (upstream == upstream_spellings.end()) {
        return app.add_option(names, callback, help);
    }
    const std::string all = upstream->aliases.empty() ? names : sformat("{},{}", names, upstream->aliases);
    return app.add_option(all, callback, help)->envname(std::string(upstream->variable));
}

// CLI11 would only say that the word was not expected.
void check_command_name(const std::string& word) {
    std::vector<std::string_view> names;
    for (const CommandEntry& entry : registry()) {
        if (entry.name.find(' ') == std::string::npos) {
            names.emplace_back(entry.name);
        }
    }
    if (std::ranges::find(names, word) == names.end()) {
        throw Error(unknown_word("command", word, names));
    }
}

// CLI11 would take the next argument as the value of `--flag=`, as when a script's variable is empty.
std::vector<std::string> for_cli11(const std::vector<std::string>& arguments) {
    std::vector<std::string> words;
    for (const std::string& argument : arguments) {
        if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) {
            words.insert(words.end(), {argument.substr(0, argument.size() - 1), ""});
        } else {
            words.push_back(argument);
        }
    }
    std::ranges::reverse(words);
    return words;
}

// Shows one name of each flag, and an example under each command.
class Help : public CLI::Formatter {
public:
    Help() { column_width(flag_column); }

    std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
        if (is_positional) {
            return "";
        }
        const std::vector<std::string>& letters = option->get_snames();
        return sformat("{}--{}", letters.empty() ? "" : sformat("-{}, ", letters.front()),
                       option->get_lnames().front());
    }

    std::string make_option_usage(const CLI::Option* positional) const override {
        const std::string name =
            positional->get_type_name() + (positional->get_expected_max() > 1 ? "..." : "");
        return positional->get_required() ? name : sformat("[{}]", name);
    }

    std::string make_option_opts(const CLI::Option* option) const override {
        const bool takes_value = option->get_expected_max() > 0;
        return sformat("{}{}{}", option->get_positional() || !takes_value ? "" : " ",
                       takes_value ? option->get_type_name() : "",
                       option->get_required() && !option->get_positional() ? " (required)" : "");
    }

    std::string make_subcommand(const CLI::App* command) const override {
        const std::string name =
            command->get_parent()->get_parent() == nullptr
                ? command->get_name()
                : sformat("{} {}", command->get_parent()->get_name(), command->get_name());
        const auto entry = std::ranges::find_if(registry(), [&](const CommandEntry& each) {
            return each.make != nullptr && each.name.starts_with(name);
        });
        return sformat("  {:12}{}\n{:14}$ {}\n", command->get_name(), command->get_description(), "",
                       example_of(*entry));
    }

private:
    static constexpr std::size_t flag_column = 32;
};

// Every registered command, with its flags declared.
struct Parser {
    struct Leaf {
        const CommandEntry* entry;
        CLI::App* app;
        std::unique_ptr<Command> command;
    };

    CLI::App app{std::string(tagline), "claimgate"};
    std::vector<Leaf> leaves;

    Parser() {
        app.set_version_flag("--version", sformat("claimgate {} (commit {})", version(), commit()));
        app.require_subcommand(1);
        app.formatter(std::make_shared<Help>());
        app.footer(
            "`claimgate COMMAND --help` has a command's flags. hipDNN's and GoogleTest's spellings work "
            "too.");
        for (const CommandEntry& entry : registry()) {
            const std::vector<std::string_view> words = split(entry.name, ' ');
            CLI::App* parent = words.size() > 1 ? app.get_subcommand(std::string(words.front())) : &app;
            CLI::App* own = parent->add_subcommand(std::string(words.back()), entry.summary);
            own->allow_windows_style_options(false);  // On Windows too, /data is a path.
            own->footer(entry.make != nullptr ? "Example:\n  " + example_of(entry) : "");
            own->require_subcommand(entry.make != nullptr ? 0 : 1);
            if (entry.make != nullptr) {
                Flags flags(*own);
                leaves.emplace_back(Leaf{&entry, own, entry.make()}).command->declare(flags);
            }
        }
    }
};

// CLI11's own words leave out the name of a hidden flag, and give that of a variable for an argument.
std::string describe_misuse(const CLI::ParseError& error, const CLI::App& root,
                            const std::string& last_word) {
    const CLI::App* command = &root;
    while (!command->get_subcommands().empty()) {
        command = command->get_subcommands().front();
    }
    if (dynamic_cast<const CLI::ArgumentMismatch*>(&error) != nullptr && last_word.starts_with('-')) {
        return last_word + " needs a value";
    }
    std::vector<std::string> flags;
    std::optional<std::string> missing;
    for (const CLI::Option* option : command->get_options()) {
        for (const std::string& name : option->get_lnames()) {
            flags.push_back("--" + name);
        }
        if (option->get_required() && option->count() == 0 && !missing) {
            missing = option->get_positional() ? option->get_type_name() : option->get_name();
        }
    }
    if (const std::vector<std::string> extra = command->remaining(); !extra.empty()) {
        const std::string_view word = split(extra.front(), '=').front();
        const auto meant = nearest_word(word, std::vector<std::string_view>(flags.begin(), flags.end()));
        return sformat("{} has no {} \"{}\"{}", command->get_name(),
                       word.starts_with('-') ? "flag" : "use for", word,
                       meant ? sformat("; did you mean \"{}\"?", *meant) : "");
    }
    return missing ? *missing + " is required" : error.what();
}

FlagUsage usage_of(const CLI::Option& option) {
    FlagUsage usage{.value_name = option.get_expected_max() > 0 ? option.get_type_name() : "",
                    .help = option.get_description(),
                    .variable = option.get_envname()};
    for (const std::string& name : option.get_lnames()) {
        usage.names.push_back("--" + name);
    }
    for (const std::string& name : option.get_snames()) {
        usage.names.push_back("-" + name);
    }
    return usage;
}

}  // namespace

void assign(std::string& target, const std::string& word) {
    target = word;
}

void assign(std::filesystem::path& target, const std::string& word) {
    if (word.empty()) {
        throw Error("the path is empty");
    }
    target = word;
}

void assign(int& target, const std::string& word) {
    const auto number = parse_integer(word);
    if (!number || *number < 0 || *number > INT_MAX) {
        throw Error(sformat("\"{}\" is not a whole number of 0 or more", word));
    }
    target = static_cast<int>(*number);
}

void assign(double& target, const std::string& word) {
    target = parse_number(word).value_or(0);
    if (!std::isfinite(target) || target <= 0) {
        throw Error(sformat("\"{}\" is not a number above 0", word));
    }
}

Flags::Flag Flags::Flag::required() {
    return Flag(option_->required());
}
Flags::Flag Flags::Flag::environment(const std::string& variable) {
    return Flag(option_->envname(variable));
}
Flags::Flag Flags::Flag::hidden() {
    return Flag(option_->group(""));
}

void Flags::heading(const std::string& title) {
    app_->option_defaults()->group(title);
}

Flags::Flag Flags::toggle(const std::string& names, bool& target, const std::string& help) {
    return Flag(app_->add_flag(names, target, help));
}

Flags::Flag Flags::call(const std::string& names, const std::string& value_name, const std::string& help,
                        Take take) {
    const auto callback = [names, take = std::move(take)](const CLI::results_t& words) {
        take_naming_the_flag(names, take, words.back());
        return true;
    };
    return Flag(
        add_with_upstream_spellings(*app_, names, callback, help)->type_name(value_name)->take_last());
}

Flags::Flag Flags::call_each(const std::string& names, const std::string& value_name, const std::string& help,
                             Take take) {
    const auto callback = [names, take = std::move(take)](const CLI::results_t& words) {
        for (const std::string& word : words) {
            take_naming_the_flag(names, take, word);
        }
        return true;
    };
    CLI::Option* option =
        add_with_upstream_spellings(*app_, names, callback, help)->type_name(value_name)->take_all();
    return Flag(option->get_positional() ? option->expected(1, -1)->allow_extra_args() : option);
}

void Flags::refuse(const std::string& names, const std::string& advice) {
    // Refused as soon as it is seen, before its value can be blamed as a stray argument.
    const auto complain = [names, advice](const CLI::results_t& /*words*/) -> bool {
        throw Error(sformat("{} is not offered: {}", split(names, ',').front(), advice));
    };
    app_->add_option(names, CLI::callback_t(complain))->expected(0, 1)->trigger_on_parse()->group("");
}

Registration::Registration(CommandEntry entry) {
    // A family's members keep the order in which they were announced.
    const auto rank = [](const CommandEntry& one) {
        return std::ranges::find(order_of_use, split(one.name, ' ').front());
    };
    const auto position = std::ranges::upper_bound(registry(), rank(entry), {}, rank);
    registry().insert(position, std::move(entry));
}

const std::string& program_name() {
    return program();
}

std::vector<CommandUsage> command_usages() {
    const Parser parser;
    std::vector<CommandUsage> usages;
    for (const Parser::Leaf& leaf : parser.leaves) {
        CommandUsage& usage =
            usages.emplace_back(CommandUsage{leaf.entry->name, leaf.entry->summary, example_of(*leaf.entry)});
        for (const CLI::Option* option : std::as_const(*leaf.app).get_options()) {
            if (!option->get_group().empty() && option != leaf.app->get_help_ptr()) {
                (option->get_positional() ? usage.arguments : usage.flags).push_back(usage_of(*option));
            }
        }
    }
    return usages;
}

int dispatch(std::vector<std::string> arguments) {
    program() = arguments.front();
    arguments.erase(arguments.begin());
    Parser parser;
    if (arguments.empty()) {
        std::fputs(parser.app.help().c_str(), stderr);
        return exit_unusable;
    }
    if (const std::string& first = arguments.front(); !first.starts_with('-')) {
        check_command_name(first);
    } else if (first != "-h" && first != "--help" && first != "--version") {
        arguments.insert(arguments.begin(), "run");
    }
    const auto dashes = std::ranges::find(arguments, "--");
    for (const Parser::Leaf& leaf : parser.leaves) {
        std::vector<std::string>* words = leaf.command->words_after_dashes();
        if (words != nullptr && leaf.entry->name == arguments.front() && dashes != arguments.end()) {
            words->assign(dashes + 1, arguments.end());
            arguments.erase(dashes, arguments.end());
            break;
        }
    }
    try {
        parser.app.parse(for_cli11(arguments));
    } catch (const CLI::Success& request) {
        return parser.app.exit(request);
    } catch (const CLI::ParseError& error) {
        throw Error(sformat("{}\nRun with --help to see the usage.",
                            describe_misuse(error, parser.app, arguments.back())));
    }
    return std::ranges::find_if(parser.leaves, [](const auto& leaf) { return leaf.app->parsed(); })
        ->command->run();
}

}  // namespace claimgate::cli
