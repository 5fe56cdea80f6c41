#include <algorithm>
#include <cmath>
#include <set>

#include "base/hash.hpp"
#include "base/json_editor.hpp"
#include "base/json_writer.hpp"
#include "base/version.hpp"
#include "tensor/generate.hpp"
#include "verify/case_data.hpp"
#include "verify/golden_walk.hpp"

namespace claimgate {
namespace {

using enum GoldenResult::Status;

// Upstream's place for a sweep case's data. An id that cannot name a folder gets a safe, unique name.
std::string default_location(const std::string& id) {
    std::string folder = id.substr(0, 200);
    std::ranges::replace_if(folder, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
    const std::string suffix = folder == id ? "" : sformat("_{:08x}", fnv1a(id) >> 32);
    return json::Writer().value(sformat("golden/{}{}/tensors.dvc", folder, suffix)).text();
}

// Adds `golden` entries to a sweep, and leaves the rest of its text as it is.
void add_locations(const Bundle& bundle, const std::set<std::string>& ids) {
    const json::Document sweep = json::Document::load(bundle.sweep_file().string());
    json::Editor editor(sweep);
    for (const json::Value& entry : sweep.root()["cases"].items()) {
        const json::Value* id = entry.is_object() ? entry.find("id") : nullptr;
        if (id != nullptr && id->is_string() && ids.contains(std::string(id->string()))) {
            editor.set(entry, "golden",
                       sformat("{{\"path\": {}}}", default_location(std::string(id->string()))));
        }
    }
    replace_file(bundle.sweep_file(), editor.text());
}

class Writer {
public:
    explicit Writer(const GoldenOptions& options) : options_(options) {}

    GoldenResult write(const OpenBundle& open, Case& subject) {
        using enum GoldenFiles::State;
        const Graph& graph = subject.graph;
        const GoldenFiles::State state = options_.overwrite ? None : subject.golden.state(graph);
        if (subject.metadata.level() != Level::Full) {
            return {.status = Skipped, .reason = "its level is below full"};
        }
        if (state == Complete) {
            return {.status = Kept, .reason = "it has golden data; --overwrite replaces it"};
        }
        if (auto obstacle = why_no_cpu_reference(subject)) {
            return {.status = Skipped, .reason = *obstacle};
        }
        if (subject.metadata.sample) {
            return {.status = Skipped,
                    .reason = "it is too large to compute whole, as its metadata's sample says"};
        }
        if (subject.metadata.aliases != nullptr) {
            return {.status = Skipped, .reason = "hipDNN allows no golden data for a case with aliases"};
        }
        if (state == Partial) {
            throw Error({subject.golden.missing_files(graph).front().string()},
                        "it is missing, but other files of the case are there; --overwrite replaces them");
        }
        lay_out_batches(subject, state == InputsOnly);
        if (auto advice = why_too_large(bytes_to_check(graph))) {
            throw Error(*advice);
        }
        const bool needs_location = !subject.golden.has_location();
        if (needs_location) {
            const json::Document entry(
                sformat(R"({{"golden": {{"path": {}}}}})", default_location(subject.id)), "");
            subject.golden = GoldenFiles(open.bundle(), &entry.root());
        }
        store(subject, state == InputsOnly);
        if (needs_location) {
            unlisted_.insert(subject.id);
        }
        return {.reason = state == NotPulled && subject.golden.has_pointer_for(graph.outputs().front()->uid)
                              ? "this is new data, which a DVC pointer there does not describe"
                              : ""};
    }

    void finish(const OpenBundle& open) {
        if (!unlisted_.empty()) {
            add_locations(open.bundle(), std::exchange(unlisted_, {}));
        }
    }

private:
    void store(const Case& subject, bool has_inputs) const {
        const Graph& graph = subject.graph;
        const numerics::Settings settings{options_.verification.sdpa};
        const TensorData inputs = has_inputs ? subject.golden.read(subject.graph, graph.inputs())
                                             : seeded_inputs(subject, settings);
        TensorData outputs = allocate(graph.outputs());
        for (auto& [uid, bytes] : outputs) {
            // As hipDNN marks the rows that are not to be compared.
            if (const Tensor& output = graph.tensor(uid); output.batches && is_floating(output.type)) {
                generate(output, ListFill{{numerics::unknown.value}}, bytes);
            }
        }
        const auto store_tile = [&](Uid uid, const Box& box, Array& array) {
            // A stored NaN would be required of every engine.
            for (std::int64_t i = 0; i < array.size(); ++i) {
                array.values[i] = std::isnan(array.values[i]) && array.errors[i] > 0 ? 0 : array.values[i];
            }
            claimgate::store(array, box.first, graph.tensor(uid), outputs.at(uid));
        };
        numerics::stream_reference(graph, views_of(inputs), settings, store_tile);

        const fs::path folder = subject.golden.file(0).parent_path();
        create_folder(folder);
        // So that a writer that is killed never leaves old outputs beside new inputs.
        for (const Tensor* output : graph.outputs()) {
            if (std::error_code failure; !fs::remove(subject.golden.file(output->uid), failure) && failure) {
                throw Error({subject.golden.file(output->uid).string()},
                            "cannot replace it: " + failure.message());
            }
        }
        json::Writer provenance(json::Layout::Indented);
        provenance.begin_object()
            .field("generator", sformat("claimgate {}", version()))
            .field("reference", "float64")
            .field("graph_hash", subject.graph_hash())
            .field("inputs", has_inputs ? "stored" : sformat("seed {}", subject.metadata.seed))
            .field("sdpa_meaning", numerics::sdpa_meanings[settings.sdpa])
            .key("sha256")
            .begin_object();
        const auto save = [&](Uid uid, const TensorBytes& data, bool is_stored) {
            const std::string_view bytes = data.raw();
            if (!is_stored) {
                replace_file(subject.golden.file(uid), bytes);
            }
            provenance.field(subject.golden.file(uid).filename().string(), sha256(bytes));
        };
        for (const auto& [uid, bytes] : inputs) {
            save(uid, bytes, has_inputs && !graph.tensor(uid).baked);
        }
        for (const auto& [uid, bytes] : outputs) {
            save(uid, bytes, false);
        }
        replace_file(subject.golden.provenance_file(), provenance.end_object().end_object().line());
    }

    const GoldenOptions& options_;
    std::set<std::string> unlisted_;  // Cases of the current bundle that still need a `golden` entry.
};

}  // namespace

void write_golden(const fs::path& tree, const GoldenOptions& options, const GoldenSink& sink) {
    Writer writer(options);
    walk_cases(tree, options.selection,
               {[&](const OpenBundle& open, Case& subject) { return writer.write(open, subject); },
                [&](const OpenBundle& open) { writer.finish(open); }},
               sink);
}

}  // namespace claimgate
