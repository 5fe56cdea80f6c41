#include "project/starter.hpp"

#include <algorithm>

#include "catalog/bundle.hpp"
#include "config/manifest.hpp"
#include "os/cpu.hpp"

namespace claimgate {
namespace embedded {
extern const std::string_view starter_workflow;
}  // namespace embedded

namespace project {
namespace {

enum class Role { Batch, Tokens, Past, Total, Unknown };

Role role_of(const std::string& symbol) {
    const std::string name = lowercase(symbol);
    const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
    // Optimum calls the length of a mask "past_sequence_length + 1".
    if (has("total") || (has("past") && has("+"))) {
        return Role::Total;
    }
    if (has("past")) {
        return Role::Past;
    }
    if (has("batch") || name == "n" || name == "b" || name.ends_with(":0")) {
        return Role::Batch;
    }
    return has("seq") || has("tokens") ? Role::Tokens : Role::Unknown;
}

std::string toml_key(const std::string& name) {
    return as_identifier(name) == name ? name : toml_string(name);
}

class SizeGuesser {
public:
    SizeGuesser(const StarterModel& model, const Sizes& given) : given_(given) {
        std::ranges::copy_if(model.symbols, std::back_inserter(symbols_),
                             [](const auto& symbol) { return !symbol.input.empty(); });
    }

    void write(const std::string& name, Starter& starter) const {
        if (!first_with(Role::Past).empty() && !given_.dimensions.contains(first_with(Role::Past))) {
            // A decoder with no dimension for its new tokens takes one at a time.
            if (!first_with(Role::Tokens).empty()) {
                write_shape(name, "prefill", {"32", "0"}, starter);
            }
            write_shape(name, "decode", {"1", "32"}, starter);
        } else if (!symbols_.empty()) {
            write_shape(name, "default", {"128", ""}, starter);
        }
    }

private:
    struct Guesses {
        std::string tokens, past;
    };

    // Only one that a formula can name.
    std::string first_with(Role role) const {
        const auto found = std::ranges::find_if(symbols_, [&](const importing::Symbol& symbol) {
            return role_of(symbol.name) == role && as_identifier(symbol.name) == symbol.name;
        });
        return found != symbols_.end() ? found->name : "";
    }

    std::string guess_for(const std::string& name, const Guesses& guesses) const {
        const std::string past = first_with(Role::Past);
        const std::string tokens = first_with(Role::Tokens);
        switch (role_of(name)) {
        case Role::Batch:
            return "1";
        case Role::Tokens:
            return guesses.tokens;
        case Role::Past:
            return guesses.past;
        case Role::Total:
            return past.empty() ? "" : toml_string(sformat("{} + {}", past, tokens.empty() ? "1" : tokens));
        case Role::Unknown:
            break;
        }
        return "";
    }

    static std::string as_toml(const Sizes::Dimension& dimension) {
        std::vector<std::string> values = dimension.values;
        for (std::string& value : values) {
            const std::optional<std::int64_t> number = parse_integer(value);
            value = number ? std::to_string(*number) : toml_string(value);
        }
        return values.size() == 1 ? values.front() : sformat("[{}]", join(values, ", "));
    }

    void write_shape(const std::string& model, std::string_view shape, const Guesses& guesses,
                     Starter& starter) const {
        std::vector<std::string> entries;
        std::vector<std::string> guessed;
        std::vector<std::string> needed;
        for (const auto& [name, dimension] : given_.dimensions) {
            if (std::ranges::count(symbols_, name, &importing::Symbol::name) > 0) {
                entries.push_back(sformat("{} = {}", toml_key(name), as_toml(dimension)));
            }
        }
        for (const auto& [name, input] : symbols_) {
            if (given_.dimensions.contains(name)) {
                continue;
            }
            if (const std::string guess = guess_for(name, guesses); !guess.empty()) {
                entries.push_back(guessed.emplace_back(sformat("{} = {}", toml_key(name), guess)));
            } else {
                needed.push_back(sformat("{} (of the input {})", toml_key(name), printable(input)));
            }
        }
        if (!guessed.empty()) {
            starter.guessed.push_back(sformat("{}, shapes.{}: {}", model, shape, join(guessed, ", ")));
        }
        if (!needed.empty()) {
            starter.needed.push_back(sformat("{}, shapes.{}: {}", model, shape, join(needed, ", ")));
            starter.manifest += sformat("# This still needs {}.\n", join(needed, ", "));
        }
        starter.manifest += sformat("shapes.{} = {{ {} }}\n", shape, join(entries, ", "));
    }

    const Sizes& given_;
    std::vector<importing::Symbol> symbols_;
};

std::string engine_entry(const Runtime& runtime) {
    std::string text = sformat("\n[[engine]]\nplugin = {}\n", toml_string(runtime.plugin));
    if (is_cpu_family(os::processor_family())) {
        text += sformat(
            "arch = \"{}\" # One set of claims for every CPU of this family, since CI runners differ.\n",
            os::processor_family());
    }
    if (runtime.plugin == "onnxruntime") {
        text += "# options = { graph_optimization_level = \"all\" }\n";
    } else if (runtime.plugin == "openvino") {
        text +=
            "# options = { INFERENCE_PRECISION_HINT = \"f32\" } # Otherwise it uses bfloat16 where the CPU "
            "has that.\n";
    }
    return text;
}

}  // namespace

Starter starter_for(const std::vector<StarterModel>& models, const Sizes& given,
                    const std::vector<Runtime>& runtimes) {
    Starter starter{
        "# After a change to this file or to a model, run `claimgate sync --claim`.\ntree = \"graphs\"\n"};
    for (const StarterModel& model : models) {
        const std::string path = toml_string(model.path.generic_string());
        if (model.path.extension() == ".py") {
            starter.manifest +=
                sformat("\n[[program]]\nname = \"{}\"\ncommand = [\"python\", {}]\n", model.name, path);
        } else {
            starter.manifest += sformat("\n[[model]]\nname = \"{}\"\npath = {}\n", model.name, path);
            SizeGuesser(model, given).write(model.name, starter);
        }
    }
    for (const Runtime& runtime : runtimes) {
        starter.manifest += engine_entry(runtime);
    }
    return starter;
}

std::string workflow_for(const fs::path& folder, const std::vector<Runtime>& runtimes) {
    if (folder.string().find("${{") != std::string::npos) {
        throw Error({folder.string()},
                    "a workflow cannot name this folder, since GitHub would take it for an expression");
    }
    std::vector<std::string> packages;
    packages.reserve(runtimes.size());
    for (const Runtime& runtime : runtimes) {
        const std::string version =
            runtime.version.substr(0, runtime.version.find_first_not_of("0123456789."));
        packages.push_back(runtime.package + (version.empty() ? "" : "==" + version));
    }
    std::string text(embedded::starter_workflow);
    std::erase(text, '\r');
    for (const auto& [slot, content] :
         {std::pair<std::string_view, std::string>{"RUNTIME_PACKAGES", join(packages, " ")},
          {"PROJECT_FOLDER", toml_string(folder.generic_string())}}) {
        text.replace(text.find(slot), slot.size(), content);
    }
    return text;
}

}  // namespace project
}  // namespace claimgate
