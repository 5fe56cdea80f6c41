#include "import/onnx/onnx.hpp"

#include <algorithm>

#include "import/onnx/graphs.hpp"
#include "os/paths.hpp"

namespace claimgate::importing {
namespace {

std::vector<fs::path> data_sets_beside(const fs::path& model) {
    if (model.filename() != test_model || !fs::exists(model)) {
        return {};
    }
    std::vector<fs::path> sets{fs::directory_iterator(os::full_path(model).parent_path()), {}};
    std::erase_if(sets, [](const fs::path& set) {
        return !set.filename().string().starts_with("test_data_set_") || !fs::is_directory(set);
    });
    std::ranges::sort(sets);
    return sets;
}

}  // namespace

// Names and paths need not be UTF-8, so they cross as hex.
PythonHelper::Reply OnnxReader::ask(std::string_view what, const fs::path& file, const Extents& dims,
                                    const fs::path& data_set, const fs::path& inputs) {
    json::Writer out;
    out.begin_object().field("do", what).field("file", to_hex(file.string()));
    out.field("data_set", to_hex(data_set.string())).field("inputs", to_hex(inputs.string()));
    out.key("dims").begin_object();
    for (const auto& [name, extent] : dims) {
        out.field(to_hex(name), extent);
    }
    return python_.ask(out.end_object());
}

ShapedModel OnnxReader::shaped(const fs::path& file, const Extents& dims, const fs::path& data_set,
                               const fs::path& inputs) {
    try {
        return parse_shaped_model(ask("read", file, dims, data_set, inputs).document.root());
    } catch (const Error& error) {
        throw Error({file.string()}, error.what());
    }
}

std::vector<Symbol> OnnxReader::symbols_of(const fs::path& file) {
    try {
        const PythonHelper::Reply reply = ask("symbols", file, {}, {}, {});
        std::vector<Symbol> symbols;
        for (const json::Value& item : reply.document.root()["symbols"].items()) {
            symbols.push_back({item.text("name"), item.text("input")});
        }
        return symbols;
    } catch (const Error& error) {
        throw Error({file.string()}, error.what());
    }
}

bool OnnxReader::read_test(const fs::path& file, const std::string& name, Findings& findings) {
    const std::vector<fs::path> data_sets = data_sets_beside(file);
    for (const fs::path& data_set : data_sets) {
        find_in_test(shaped(file, {}, data_set, {}), name, findings);
    }
    return !data_sets.empty();
}

void OnnxReader::read_model(const fs::path& file, const std::set<Extents>& combinations,
                            const ReadOptions& options, Findings& findings) {
    // Combinations that differ only in names that this model lacks are one.
    std::set<std::string> own;
    std::set<Extents> done;
    const auto own_part = [&](Extents extents) {
        std::erase_if(extents, [&](const auto& entry) { return !own.contains(entry.first); });
        return extents;
    };
    std::size_t begun = 0;
    for (const Extents& extents : combinations) {
        if (options.on_progress) {
            options.on_progress(static_cast<double>(begun++) / static_cast<double>(combinations.size()),
                                file.string());
        }
        if (done.contains(own_part(extents))) {
            continue;
        }
        ShapedModel model = shaped(file, extents, {}, options.inputs);
        own.insert(model.bound_dims.begin(), model.bound_dims.end());
        done.insert(own_part(extents));
        const bool has_weights = !options.seeds_weights && !model.lacks_weights;
        if (model.lacks_weights && !options.seeds_weights && done.size() == 1) {
            findings.remarks.push_back(
                sformat("not all weights of {} are there, so the whole model runs on seeded ones",
                        file.filename().string()));
        }
        find_in_model(std::move(model), file.filename().string(),
                      {has_weights ? file : fs::path(), options.inputs}, findings);
    }
    bound_dims.insert(own.begin(), own.end());
}

}  // namespace claimgate::importing
