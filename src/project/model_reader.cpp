#include "project/model_reader.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "catalog/golden_files.hpp"
#include "graph/native.hpp"
#include "import/onnx/onnx.hpp"
#include "import/torch/tracing.hpp"
#include "import/tree/naming.hpp"
#include "report/progress.hpp"

namespace claimgate::project {
namespace {

using namespace importing;

void check_shape(const Manifest::Model& model, const Manifest::Shape& shape,
                 const std::vector<Symbol>& symbols) {
    std::vector<std::string_view> names(symbols.size());
    std::ranges::transform(symbols, names.begin(),
                           [](const Symbol& symbol) { return std::string_view(symbol.name); });
    for (const auto& [name, dimension] : shape.sizes.dimensions) {
        if (std::ranges::count(names, name) == 0 && !shape.sizes.is_read(name)) {
            throw Error(dimension.place, names.empty() ? sformat("{} has no symbolic dimension", model.name)
                                                       : unknown_word("dimension", name, names));
        }
    }
    std::vector<std::string> missing;
    for (const Symbol& symbol : symbols) {
        if (!symbol.input.empty() && model.inputs.empty() && !shape.sizes.dimensions.contains(symbol.name)) {
            missing.push_back(sformat(R"("{}" of the input "{}")", symbol.name, symbol.input));
        }
    }
    if (!missing.empty()) {
        throw Error(shape.place, sformat("shapes.{} of {} needs a size for {}", shape.name, model.name,
                                         join(missing, ", and for ")));
    }
}

std::set<Extents> combinations_of(const Manifest::Model& model) {
    std::set<Extents> all;
    for (const Manifest::Shape& shape : model.shapes) {
        all.merge(shape.sizes.combinations());
    }
    return all.empty() ? std::set{Extents()} : all;
}

// Before any is read, so that a slip in the last does not wait for the others.
void check_model(const Manifest::Model& model, OnnxReader& reader) {
    if (!fs::is_regular_file(model.path)) {
        throw Error(model.place, sformat("there is no file {}", model.path.string()));
    }
    refuse_lfs_pointer(model.path);
    const std::vector<Symbol> symbols = reader.symbols_of(model.path);
    for (const Manifest::Shape& shape :
         model.shapes.empty() ? std::vector{Manifest::Shape{"default", model.place}} : model.shapes) {
        check_shape(model, shape, symbols);
    }
}

Findings traced(const Manifest& manifest, const Manifest::Model& program) {
    const fs::path here = fs::current_path();
    fs::current_path(here / manifest.folder());
    std::fflush(stdout);
    Trace trace = trace_program(program.command, program.kept);
    fs::current_path(here);
    // A part of a trace would prune the cases of the rest.
    if (!trace.findings || !trace.faults.empty()) {
        throw Error(program.place, join(trace.faults, "\n"));
    }
    return std::move(*trace.findings);
}

std::string shapes_of(const std::vector<onnx::Tensor>& tensors) {
    std::vector<std::string> shapes;
    for (const onnx::Tensor& tensor : tensors) {
        if (tensor.uid) {
            const std::string dims = tensor.dims->empty() ? "scalar" : join(*tensor.dims, "x");
            shapes.push_back(
                tensor.type == onnx::Type::Float ? dims : sformat("{} {}", dims, onnx::types[tensor.type]));
        }
    }
    return join(shapes, ", ");
}

ModelCase use_of(const Candidate& candidate, ModelCase::Kind kind) {
    const json::Document document(candidate.graph, candidate.origin);
    const Graph graph = parse_graph(document.root());
    ModelCase use{kind, candidate.origin};
    const onnx::Model* form = graph.native != nullptr ? graph.native->program() : nullptr;
    if (form == nullptr) {
        for (const Tensor* input : graph.inputs()) {
            use.inputs += (use.inputs.empty() ? "" : ", ") + join(input->dims, "x");
        }
        return use;
    }
    use.inputs = shapes_of(form->graph.inputs);
    if (kind == ModelCase::Kind::Whole) {
        return use;
    }
    use.weights = shapes_of(form->graph.constants);
    if (!native::is_torch(*form)) {
        use.op = kind == ModelCase::Kind::Node || candidate.title.empty() ? form->graph.nodes.back().op
                                                                          : candidate.title;
    }
    return use;
}

}  // namespace

std::vector<Input> read_all(const Manifest& manifest, const std::vector<const Manifest::Model*>& models,
                            const std::optional<std::string>& python) {
    OnnxReader reader(python);
    for (const Manifest::Model* model : models) {
        if (model->command.empty()) {
            check_model(*model, reader);
        }
    }
    Progress progress(stderr);
    std::vector<Input> inputs;
    for (const Manifest::Model* model : models) {
        Input input{.name = plain_name(model->name)};
        if (!model->command.empty()) {
            progress.hide();
            input.description = model->name + ": a PyTorch program";
            input.findings = traced(manifest, *model);
        } else {
            const auto on_progress = [&](double share, const std::string& file) {
                progress.show(
                    (static_cast<double>(inputs.size()) + share) / static_cast<double>(models.size()),
                    "reading " + file);
            };
            const std::set<Extents> combinations = combinations_of(*model);
            input.description =
                sformat("{}: an ONNX model, at {}", model->name, counted(combinations.size(), "size"));
            reader.read_model(
                model->path, combinations,
                {.seeds_weights = model->seeds_weights, .inputs = model->inputs, .on_progress = on_progress},
                input.findings);
        }
        inputs.push_back(std::move(input));
    }
    return inputs;
}

ModelIndex index_of(const Manifest::Model& model, const Findings& findings, const Imported& imported) {
    ModelIndex index;
    const std::set<Extents> combinations = combinations_of(model);
    for (const Extents& extents : combinations) {
        if (!extents.empty()) {
            index.sizes.push_back(describe(extents));
        }
    }
    for (const auto& [what, count] : findings.left_out) {
        if (what.second != only_moves_data) {
            index.left_out[what.first] +=
                divide_up(static_cast<std::int64_t>(count), std::ssize(combinations));
        }
    }
    std::vector kinds(findings.candidates.size(), ModelCase::Kind::Fusion);
    for (const Expressed& op : findings.expressed) {
        std::ranges::fill(std::span(kinds).subspan(op.first_candidate, op.candidates), ModelCase::Kind::Node);
    }
    std::set<std::pair<std::string_view, std::string_view>> seen;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
        const Candidate& candidate = findings.candidates[i];
        const std::string& key = imported.keys.at(&candidate);
        if (!index.cases.contains(key)) {
            index.cases[key] = use_of(candidate, candidate.node.empty() ? ModelCase::Kind::Whole : kinds[i]);
        }
        if (!candidate.node.empty() && seen.emplace(key, candidate.node).second) {
            index.cases[key].nodes.push_back(candidate.node);
        }
    }
    return index;
}

}  // namespace claimgate::project
