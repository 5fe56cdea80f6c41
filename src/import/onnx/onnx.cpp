#include "import/onnx/onnx.hpp"

#include <algorithm>

#include "import/onnx/graphs.hpp"
#include "os/paths.hpp"

namespace claimgate::importing {
namespace {

using Extents = std::map<std::string, std::int64_t>;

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

std::vector<Extents> combinations_of(const std::map<std::string, Dims>& dims) {
    constexpr std::size_t most_combinations = 1024;
    std::vector<Extents> combinations(1);
    for (const auto& [name, listed] : dims) {
        std::vector<Extents> longer;
        for (Extents combination : combinations) {
            for (const std::int64_t extent : std::set(listed.begin(), listed.end())) {
                combination[name] = extent;
                longer.push_back(combination);
            }
        }
        if (longer.size() > most_combinations) {
            throw Error(
                sformat("--dim: too many combinations; the limit is {}", with_commas(most_combinations)));
        }
        combinations = std::move(longer);
    }
    return combinations;
}

}  // namespace

// Names and paths need not be UTF-8, so they cross as hex.
ShapedModel OnnxReader::ask(const fs::path& file, const Extents& dims, const fs::path& data_set) {
    json::Writer out;
    out.begin_object()
        .field("do", "read")
        .field("file", to_hex(file.string()))
        .field("data_set", to_hex(data_set.string()));
    out.field("inputs", to_hex(options_.inputs.string())).key("dims").begin_object();
    for (const auto& [name, extent] : dims) {
        out.field(to_hex(name), extent);
    }
    try {
        return parse_shaped_model(python_.ask(out.end_object()).document.root());
    } catch (const Error& error) {
        throw Error({file.string()}, error.what());
    }
}

bool OnnxReader::read(const fs::path& file, const std::string& name, Findings& findings) {
    const std::vector<fs::path> data_sets = data_sets_beside(file);
    for (const fs::path& data_set : data_sets) {
        find_in_test(ask(file, {}, data_set), name, findings);
    }
    // Combinations that differ only in names that this model lacks are one.
    std::set<std::string> own;
    std::set<Extents> done;
    const auto own_part = [&](Extents extents) {
        std::erase_if(extents, [&](const auto& entry) { return !own.contains(entry.first); });
        return extents;
    };
    for (const Extents& extents :
         data_sets.empty() ? combinations_of(options_.dims) : std::vector<Extents>()) {
        if (!done.contains(own_part(extents))) {
            ShapedModel model = ask(file, extents);
            own.insert(model.bound_dims.begin(), model.bound_dims.end());
            done.insert(own_part(extents));
            const bool has_weights = !options_.seeds_weights && !model.lacks_weights;
            if (model.lacks_weights && !options_.seeds_weights && done.size() == 1) {
                findings.remarks.push_back(
                    sformat("not all weights of {} are there, so the whole model runs on seeded ones",
                            file.filename().string()));
            }
            find_in_model(std::move(model), file.filename().string(),
                          {has_weights ? file : fs::path(), options_.inputs}, findings);
        }
    }
    bound_dims.insert(own.begin(), own.end());
    return !data_sets.empty();
}

}  // namespace claimgate::importing
