#include "catalog/models.hpp"

#include "base/json_writer.hpp"
#include "catalog/discovery.hpp"

namespace claimgate {
namespace {

fs::path models_folder(const fs::path& tree) {
    return tree / config_folder_name / "models";
}

std::vector<std::string> strings_under(const json::Value& object, std::string_view key) {
    std::vector<std::string> strings;
    for (const json::Value& item : json::items_under(object, key)) {
        strings.emplace_back(item.string());
    }
    return strings;
}

ModelIndex parse_model_index(const json::Value& root) {
    if (root["version"].integer() != 1) {
        root["version"].fail("this version is not known; 1 is");
    }
    ModelIndex index{.sizes = strings_under(root, "sizes")};
    for (const auto& [op, count] : root["left_out"].members()) {
        index.left_out[std::string(op)] = count.integer();
    }
    for (const auto& [key, use] : root["cases"].members()) {
        index.cases[std::string(key)] = {use["kind"].word(model_case_kinds), use.text("op"),
                                         use.text("inputs"), use.text("weights"),
                                         strings_under(use, "nodes")};
    }
    return index;
}

}  // namespace

std::string ModelCase::describe() const {
    std::string text = kind == Kind::Whole ? "as a whole" : op;
    text += sformat("{}{}{}{}", kind == Kind::Whole ? ", on " : " of ", inputs, weights.empty() ? "" : ", ",
                    weights);
    if (!nodes.empty() && nodes.front() != op) {
        text += sformat(", at {}", nodes.front());
        text += nodes.size() > 1 ? sformat(" and {} more", with_commas(nodes.size() - 1)) : "";
    }
    return text;
}

std::string ModelIndex::text() const {
    std::vector<std::string> lines;
    lines.reserve(cases.size());
    for (const auto& [key, use] : cases) {
        json::Writer out;
        out.begin_object()
            .field("kind", model_case_kinds[use.kind])
            .field("op", use.op)
            .field("inputs", use.inputs);
        out.field("weights", use.weights).field("nodes", use.nodes).end_object();
        lines.push_back(sformat("    {}: {}", json::Writer().value(key).text(), out.text()));
    }
    json::Writer counts;
    counts.begin_object();
    for (const auto& [op, count] : left_out) {
        counts.field(op, count);
    }
    return sformat(
        "{{\n  \"version\": 1,\n  \"sizes\": {},\n  \"left_out\": {},\n  \"cases\": {{\n{}\n  }}\n}}\n",
        json::Writer().value(sizes).text(), counts.end_object().text(), join(lines, ",\n"));
}

fs::path model_index_file(const fs::path& tree, std::string_view name) {
    return models_folder(tree) / sformat("{}.json", name);
}

Models read_models(const fs::path& tree, const FileSource& files, std::vector<Error>& faults) {
    Models models;
    if (files.kind_of(models_folder(tree)) != FileSource::Kind::Folder) {
        return models;
    }
    for (const auto& [name, kind] : files.list(models_folder(tree))) {
        if (!name.ends_with(".json") || name.starts_with('.')) {
            continue;
        }
        const fs::path file = models_folder(tree) / name;
        ModelIndex& index = models[file.stem().string()];
        try {
            index = parse_model_index(json::Document(files.text_of(file), file.string()).root());
        } catch (const Error& error) {
            faults.emplace_back(sformat("{}; `claimgate sync` writes it anew", error.what()));
        }
    }
    return models;
}

std::string uses_of(const Models& models, std::string_view key) {
    std::vector<std::string> lines;
    for (const auto& [name, index] : models) {
        if (const auto use = index.cases.find(key); use != index.cases.end()) {
            lines.push_back(sformat("{}: {}", name, use->second.describe()));
        }
    }
    return join(lines, "\n");
}

}  // namespace claimgate
