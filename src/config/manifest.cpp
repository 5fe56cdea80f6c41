#include "config/manifest.hpp"

#include <algorithm>
#include <cctype>

#include "config/toml_table.hpp"
#include "os/paths.hpp"

namespace claimgate {
namespace {

// A manifest is ours alone, so a key that is not known is always a slip.
TomlTable table_with_keys(const toml::node& node, const TomlTable::Keys& keys) {
    const TomlTable table(node);
    std::vector<Error> unknown;
    table.check_keys({}, keys, unknown);
    if (!unknown.empty()) {
        throw Error(unknown.front());
    }
    return table;
}

const toml::table& entries_of(const toml::node& node) {
    if (!node.is_table()) {
        throw Error(place_of(node.source()), "expected a table");
    }
    return *node.as_table();
}

// A value, or each of a list of them.
std::vector<std::string> values_of(const toml::node& node) {
    const auto one = [](const toml::node& item) {
        if (!item.is_string() && !item.is_integer() && !item.is_boolean()) {
            throw Error(place_of(item.source()), "expected a whole number or a string");
        }
        return item.is_string() ? item.as_string()->get() : std::to_string(*item.value<std::int64_t>());
    };
    if (!node.is_array()) {
        return {one(node)};
    }
    if (node.as_array()->empty()) {
        throw Error(place_of(node.source()), "the list must not be empty");
    }
    std::vector<std::string> values;
    std::ranges::transform(*node.as_array(), std::back_inserter(values), one);
    return values;
}

// TOML takes a key with dots for tables within tables.
void add_options(const toml::node& node, const std::string& prefix, std::vector<std::string>& options) {
    for (const auto& [key, value] : entries_of(node)) {
        if (value.is_table()) {
            add_options(value, sformat("{}{}.", prefix, key.str()), options);
            continue;
        }
        for (const std::string& text : values_of(value)) {
            options.push_back(sformat("{}{}={}", prefix, key.str(), text));
        }
    }
}

class ManifestReader {
public:
    explicit ManifestReader(Manifest& manifest) : manifest_(manifest) {}

    void read(const toml::table& root) {
        const TomlTable top = table_with_keys(root, {"tree", "model", "program", "engine", "unchecked"});
        manifest_.tree = path_at(top, "tree");
        for (const toml::node& node : tables_at(top, "model")) {
            read_model(table_with_keys(node, {"name", "path", "shapes", "seeded_weights", "inputs"}));
        }
        for (const toml::node& node : tables_at(top, "program")) {
            const TomlTable table = table_with_keys(node, {"name", "command", "keep"});
            Manifest::Model& program = add_model(table);
            program.kept = table.words("keep");
            program.command = table.words("command");
            if (program.command.empty()) {
                table.fail_at("command", "the command must have at least one word");
            }
        }
        for (const toml::node& node : tables_at(top, "engine")) {
            read_engine(
                table_with_keys(node, {"plugin", "arch", "options", "engines", "library", "targets"}));
        }
        for (const toml::node& node : tables_at(top, "unchecked")) {
            const TomlTable table = table_with_keys(node, {"ops", "reason"});
            for (const std::string& op : table.patterns("ops")) {
                manifest_.unchecked.push_back({op, table.text("reason"), place_of(table["ops"].source())});
            }
        }
    }

private:
    static const toml::array& tables_at(const TomlTable& top, std::string_view key) {
        if (top.has(key) && !top[key].is_array()) {
            top.fail_at(key, sformat("write [[{}]], with two brackets", key));
        }
        return top.array(key);
    }

    fs::path path_at(const TomlTable& table, std::string_view key) const {
        const fs::path path = (manifest_.folder() / table.text(key)).lexically_normal();
        return path.has_filename() ? path : path.parent_path();
    }

    std::string name_or_path(const fs::path& word) const {
        return (word.has_extension() || word.has_parent_path()
                    ? (manifest_.folder() / word).lexically_normal()
                    : word)
            .string();
    }

    Manifest::Model& add_model(const TomlTable& table) {
        constexpr std::size_t longest_name = 64;
        const std::string name = table.text("name");
        const auto is_plain = [](unsigned char letter) {
            return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
        };
        if (name.size() > longest_name || !std::ranges::all_of(name, is_plain)) {
            table.fail_at("name", sformat("a name has up to {} letters, digits, _ and -", longest_name));
        }
        for (const Manifest::Model& other : manifest_.models) {
            if (lowercase(other.name) == lowercase(name)) {
                table.fail_at("name",
                              sformat("line {} has the name \"{}\" already", other.place.line, other.name));
            }
        }
        return manifest_.models.emplace_back(Manifest::Model{name, place_of(table["name"].source())});
    }

    void read_model(const TomlTable& table) {
        Manifest::Model& model = add_model(table);
        model.path = path_at(table, "path");
        model.place = place_of(table["path"].source());
        model.inputs = table.has("inputs") ? path_at(table, "inputs") : fs::path();
        if (table.has("seeded_weights") && !table["seeded_weights"].is_boolean()) {
            table.fail_at("seeded_weights", "expected true or false");
        }
        model.seeds_weights = table.has("seeded_weights") && table["seeded_weights"].value_or(false);
        if (!table.has("shapes")) {
            return;
        }
        for (const auto& [name, sizes] : entries_of(table["shapes"])) {
            if (!sizes.is_table()) {
                throw Error(
                    place_of(name.source()),
                    sformat("each set of sizes has a name, as in shapes.default = {{ {} = 1 }}", name.str()));
            }
            Manifest::Shape shape{std::string(name.str()), place_of(name.source())};
            for (const auto& [dimension, values] : entries_of(sizes)) {
                shape.sizes.dimensions[std::string(dimension.str())] = {values_of(values),
                                                                        place_of(dimension.source())};
            }
            shape.sizes.combinations();  // Only to report a fault in a formula.
            model.shapes.push_back(std::move(shape));
        }
    }

    void read_engine(const TomlTable& table) {
        const std::string plugin = table.text("plugin");
        if (std::ranges::count(manifest_.engines, plugin, &Manifest::Engine::plugin) > 0) {
            table.fail_at("plugin",
                          "a plugin can have only one entry, since its claims are for one set of options");
        }
        PluginSetup setup{.engines = table.words("engines"), .folder = manifest_.folder()};
        if (table.has("options")) {
            add_options(table["options"], "", setup.options);
        }
        if (table.has("arch")) {
            setup.arch_family = table.text("arch");
            if (!is_cpu_family(setup.arch_family)) {
                table.fail_at("arch", unknown_word("family of CPUs", setup.arch_family, cpu_families));
            }
        }
        if (table.has("library")) {
            setup.library = path_at(table, "library");
        }
        for (const std::string& target : table.words("targets")) {
            setup.targets.push_back(name_or_path(target));
        }
        manifest_.engines.push_back(
            {plugin, name_or_path(plugin), place_of(table["plugin"].source()), std::move(setup)});
    }

    Manifest& manifest_;
};

// The nearest first. Those on the disk are named from the current folder.
std::vector<fs::path> manifests_from(const fs::path& start, const FileSource& files) {
    std::vector<fs::path> found;
    for (fs::path folder = os::full_path(start);; folder = folder.parent_path()) {
        if (files.has(folder / manifest_file_name)) {
            found.push_back(((&files == &disk() ? fs::proximate(folder) : folder) / manifest_file_name)
                                .lexically_normal());
        }
        if (!folder.has_relative_path()) {
            return found;
        }
    }
}

}  // namespace

Manifest::Manifest(fs::path source, const FileSource& files) : file(std::move(source)) {
    ManifestReader(*this).read(parse_toml(file, files));
}

std::optional<Manifest> Manifest::of_current_folder() {
    const std::vector<fs::path> found = manifests_from(".", disk());
    return found.empty() ? std::nullopt : std::optional(Manifest(found.front()));
}

std::optional<Manifest> Manifest::of_tree(const fs::path& tree, const FileSource& files) {
    std::vector<fs::path> found = manifests_from(tree, files);
    if (&files == &disk()) {  // A tree need not lie below its manifest.
        std::ranges::move(manifests_from(".", files), std::back_inserter(found));
    }
    for (const fs::path& file : found) {
        Manifest manifest(file, files);
        if (files.has(manifest.tree) && files.has(tree) &&
            files.real_path(manifest.tree) == files.real_path(tree)) {
            return manifest;
        }
    }
    return std::nullopt;
}

std::string toml_string(std::string_view text) {
    std::string quoted = "\"";
    for (const char letter : printable(text)) {
        quoted += letter == '"' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
    }
    return quoted + '"';
}

}  // namespace claimgate
