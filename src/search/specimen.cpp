#include "search/specimen.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/hash.hpp"
#include "base/json_writer.hpp"
#include "claims/sidecar.hpp"
#include "graph/common_names.hpp"
#include "graph/native.hpp"
#include "numerics/inputs.hpp"
#include "tensor/array.hpp"
#include "tensor/fills.hpp"

namespace claimgate::search {
namespace {

std::string json_of(const auto& value) {
    return json::Writer().value(value).text();
}

// "MatmulAdd_1a2b3c4d".
std::string bundle_name(const Specimen& specimen) {
    constexpr std::size_t longest_stem = 48;
    constexpr std::size_t hash_digits = 8;
    std::string stem;
    bool starts_word = true;
    for (const unsigned char c : name_of(specimen.graph).substr(0, longest_stem)) {
        if (std::isalnum(c) != 0) {
            stem += static_cast<char>(starts_word ? std::toupper(c) : c);
        }
        starts_word = std::isalnum(c) == 0;
    }
    return sformat("{}_{}", stem,
                   sha256(write_graph(specimen.graph) + specimen.metadata_json()).substr(0, hash_digits));
}

std::string indented(const std::string& text) {
    return json::Writer(json::Layout::Indented).value(json::Document(text, "").root()).line();
}

}  // namespace

std::string fill_of_values(std::span<const double> values) {
    json::Writer fill;
    fill.begin_object().field("kind", "values").key("values").begin_array();
    for (const double value : values) {
        std::isfinite(value) ? fill.value(value) : fill.value(sformat("{}", value));
    }
    return fill.end_array().end_object().text();
}

std::string name_of(const Graph& graph, std::size_t most_listed) {
    if (const native::Kernel* kernel = kernel_of(graph)) {
        return kernel->name;
    }
    const onnx::Model* form = graph.is_only_native() ? graph.native->program() : nullptr;
    if (form == nullptr || form->graph.nodes.size() < 2) {
        return common_name(graph);
    }
    std::vector<std::string_view> ops;
    ops.reserve(form->graph.nodes.size());
    for (const onnx::Node& node : form->graph.nodes) {
        ops.push_back(native::is_torch(*form) ? native::torch_op_name(node) : node.op);
    }
    return ops.size() > most_listed ? sformat("program of {} nodes", ops.size()) : join(ops, " + ");
}

Specimen Specimen::of(const Case& subject) {
    // A graph in a case also bears the marks of its metadata, which must not be made twice.
    Specimen specimen{subject.test_name, parse_graph(subject.source)};
    const Metadata& given = subject.metadata;
    auto& keys = specimen.metadata;
    keys["enforcement_level"] = json_of(levels[given.level()]);
    keys["seed"] = json_of(static_cast<std::int64_t>(given.seed));
    if (!given.passes.empty()) {
        keys["passes"] = json_of(pass_names.of_all(given.passes));
    }
    if (given.sample) {
        keys["sample"] = "true";
    }
    if (given.tolerance) {
        keys["tolerance"] = sformat(R"({{"absolute":{},"relative":{}}})", given.tolerance->absolute,
                                    given.tolerance->relative);
    }
    for (const auto& [key, list] :
         {std::pair{"aliases", given.aliases}, std::pair{"start_offsets", given.start_offsets},
          std::pair{"live_rows", given.live_rows}}) {
        if (list != nullptr) {
            keys[key] = json_of(*list);
        }
    }
    for (const auto& [key, fill] :
         given.inputs != nullptr ? given.inputs->members() : std::span<const json::Member>()) {
        if (const auto uid = parse_integer(key)) {
            specimen.fills[*uid] = json_of(fill);
        }
    }
    specimen.list_stored_inputs(subject, true);
    return specimen;
}

std::string Specimen::metadata_json() const {
    json::Writer out;
    out.begin_object()
        .field("format_version", 2)
        .field("generator", "claimgate")
        .field("reference_source", "claimgate");
    for (const auto& [key, value] : metadata) {
        out.key(key).literal(value);
    }
    if (!fills.empty()) {
        out.key("inputs").begin_object();
        for (const auto& [uid, fill] : fills) {
            out.key(std::to_string(uid)).literal(fill);
        }
        out.end_object();
    }
    return out.end_object().text();
}

Case Specimen::as_case() const {
    return make_case(name, write_graph(graph), metadata_json());
}

void Specimen::drop_native_form() {
    graph.native = nullptr;
    std::erase_if(graph.other_keys, [](const OtherKey& key) { return key.name == "native"; });
}

void Specimen::resize_to(Graph resized) {
    const auto old_extents = numerics::index_inputs(graph);
    graph = std::move(resized);
    for (const auto& [uid, extent] : numerics::index_inputs(graph)) {
        if (!fills.contains(uid) || !old_extents.contains(uid)) {
            continue;
        }
        // What lay outside the axis before, such as a target that is to be ignored, stays as it is.
        const auto fitted = [last = static_cast<double>(extent - 1),
                             end = static_cast<double>(old_extents.at(uid))](double index) {
            return index <= end && last + 1 < end ? std::min(index, last) : index;
        };
        const json::Document listing(sformat(R"({{"0":{}}})", fills.at(uid)), "");
        Fill::Recipe recipe = parse_fills(listing.root()).at(0).recipe;
        if (const auto* range = std::get_if<UniformFill>(&recipe)) {
            fills[uid] =
                sformat(R"({{"kind":"free","lo":{},"hi":{}}})", fitted(range->low), fitted(range->high));
        } else if (auto* list = std::get_if<ListFill>(&recipe)) {
            list->values.resize(
                std::min<std::size_t>(list->values.size(), graph.tensor(uid).element_count()));
            std::ranges::transform(list->values, list->values.begin(), fitted);
            fills[uid] = fill_of_values(list->values);
        }
    }
}

void Specimen::list_stored_inputs(const Case& subject, bool only_indices) {
    using enum GoldenFiles::State;
    constexpr std::int64_t most_listed_values = 1 << 16;
    if (const auto state = subject.golden.state(subject.graph); state != Complete && state != InputsOnly) {
        return;
    }
    const auto indices = numerics::index_inputs(subject.graph);
    const bool has_examples = kernel_of(subject.graph) != nullptr;
    for (const Tensor* input : subject.graph.inputs()) {
        const bool is_wanted = has_examples || indices.contains(input->uid) ||
                               (!only_indices && input->element_count() <= most_listed_values);
        if (input->baked || input->ragged_offsets || !is_wanted) {
            continue;
        }
        const TensorData stored = subject.golden.read(subject.graph, std::vector{input});
        const Array array = to_array(*input, views_of(stored).at(input->uid), Box::whole(input->dims),
                                     packed_strides(input->dims));
        fills[input->uid] = fill_of_values(
            std::span(array.values)
                .first(has_examples ? array.size() : std::min(array.size(), most_listed_values)));
    }
}

std::string describe(const Graph& graph) {
    constexpr std::size_t most_listed = 4;
    std::vector<std::string> inputs;
    std::set<std::string_view> types;
    for (const Tensor* input : graph.inputs()) {
        if (!input->baked && !input->is_runtime_scalar) {
            inputs.push_back(std::string(trim(sformat("{} {}", input->name, join(input->dims, "x")))));
            types.insert(data_types[input->type]);
        }
    }
    if (inputs.size() > most_listed) {
        inputs.resize(most_listed);
        inputs.emplace_back("...");
    }
    return sformat("{} of {} in {}", name_of(graph), join(inputs, ", "), join(types, " and "));
}

fs::path save(Specimen specimen, const Record& record, const fs::path& tree) {
    const std::string name = bundle_name(specimen);
    if (!record.engine.empty()) {
        // Not the reason: an engine's own words may hold a traceback, with the paths of this machine.
        const std::optional<Pass>& pass = record.checks.failed_pass;
        specimen.metadata["engine"] = json_of(sformat("{} on {}", record.engine, record.target.describe()));
        specimen.metadata["failure"] = json_of(sformat(
            "{}{}", info(record.outcome).id, pass ? sformat(", in the {} pass", pass_names[*pass]) : ""));
    }
    const std::array<std::pair<std::string_view, std::string>, 2> files{
        {{".json", indented(write_graph(specimen.graph))},
         {".meta.json", indented(specimen.metadata_json())}}};
    const auto file_in = [](const fs::path& folder, const fs::path& bundle, std::string_view suffix) {
        return folder / (bundle.filename() += suffix);
    };
    const auto is_taken = [&](const fs::path& folder) {
        return fs::exists(folder) && !std::ranges::all_of(files, [&](const auto& file) {
                   const fs::path old = file_in(folder, folder, file.first);
                   return fs::is_regular_file(old) && read_file(old) == file.second;
               });
    };
    fs::path folder = tree / "quick" / name;
    for (int attempt = 2; is_taken(folder); ++attempt) {
        folder.replace_filename(sformat("{}_{}", name, attempt));
    }
    const auto claim_in = [&](const fs::path& place) {
        const bool needs_claim =
            record.outcome == Outcome::Declined || record.outcome == Outcome::SupportUnknown;
        if (needs_claim && can_have_claims(record.target.platform)) {
            SidecarUpdater().update(file_in(place, folder, sidecar_suffix),
                                    {.added = {Cell{"", record.engine, record.target}}});
        }
    };
    if (fs::exists(folder)) {
        claim_in(folder);
        return folder;
    }
    write_whole_folder(folder, [&](const fs::path& draft) {
        for (const auto& [suffix, content] : files) {
            replace_file(file_in(draft, folder, suffix), content);
        }
        claim_in(draft);
    });
    return folder;
}

}  // namespace claimgate::search
