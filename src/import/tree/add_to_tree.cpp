#include <algorithm>
#include <numeric>
#include <set>

#include "base/hash.hpp"
#include "base/json_writer.hpp"
#include "catalog/case.hpp"
#include "catalog/discovery.hpp"
#include "catalog/sweep.hpp"
#include "claims/sidecar.hpp"
#include "import/import.hpp"
#include "import/level.hpp"
#include "import/tree/identity.hpp"
#include "import/tree/naming.hpp"
#include "import/tree/sweep_form.hpp"
#include "import/tree/tree_writes.hpp"

namespace claimgate::importing {
namespace {

constexpr std::size_t hash_digits = 6;

template <class Read>
std::string golden_hash(const json::Value& source, const Graph& graph, Read bytes_of) {
    Hash hash;
    for (const Uid uid : canonical_order(source, graph)) {
        if (const Tensor& tensor = graph.tensor(uid); !tensor.is_virtual && !tensor.baked) {
            hash.add(bytes_of(uid));
        }
    }
    return hash.finish();
}

std::string path_from(const fs::path& tree, const fs::path& file) {
    // A link to the file stays one, since what it leads to may be replaced.
    return file.empty()
               ? ""
               : (fs::proximate(fs::absolute(file).parent_path(), fs::absolute(tree)) / file.filename())
                     .generic_string();
}

std::string hash_of_case(const std::string& identity, const std::string& data) {
    return data.empty() ? identity : sha256(identity + data);
}

// It takes many times the memory of its text, so only one is held at a time.
struct ParsedCandidate {
    explicit ParsedCandidate(const Candidate& source) : document(source.graph, source.origin) {}

    json::Document document;
    Graph graph = parse_graph(document.root());
};

struct NewCase {
    NewCase(const Candidate& source, std::string_view input_name, const fs::path& tree)
        : candidate(&source),
          name(input_name),

          weights_file(path_from(tree, source.files.weights)),
          inputs_file(path_from(tree, source.files.inputs)) {
        const auto [document, graph] = ParsedCandidate(source);
        identity = graph_identity(document.root(), graph);
        if (kernel_of(graph) != nullptr) {
            // Those of a test are often new in each run, and its case must stay the same.
            golden = "examples";
        } else if (!source.golden.empty()) {
            golden = golden_hash(document.root(), graph, [&](Uid uid) { return source.golden.at(uid); });
        }
    }

    std::string hash() const { return hash_of_case(identity, golden + weights_file + inputs_file); }

    const Candidate* candidate;
    std::string_view name;
    std::string identity;
    std::string weights_file, inputs_file;
    std::string golden;                    // A hash of its data, if it has any.
    std::vector<const Candidate*> equals;  // Those that it stands for, and its own.
    std::optional<Level> level_in_tree;    // The highest, if the tree has it.
    std::string key_in_tree;
    bool is_claimed = false;
};

// Each graph once, or once for each set of golden data that it came with.
std::vector<NewCase> distinct_new_cases(const std::vector<Input>& inputs, const fs::path& tree) {
    std::vector<NewCase> new_cases;
    std::map<std::string, std::size_t> seen;
    for (const bool with_golden : {true, false}) {
        for (const Input& input : inputs) {
            for (const Candidate& candidate : input.findings.candidates) {
                if (candidate.golden.empty() == with_golden) {
                    continue;
                }
                NewCase new_case(candidate, input.name, tree);
                const auto [known, is_new] = seen.emplace(new_case.hash(), new_cases.size());
                if (is_new) {
                    seen.emplace(new_case.identity, new_cases.size());
                    new_cases.push_back(std::move(new_case));
                }
                new_cases[known->second].equals.push_back(&candidate);
            }
        }
    }
    return new_cases;
}

bool has_data_of(const Case& held, const NewCase& new_case) {
    if (held.golden.state(held.graph) != GoldenFiles::State::Complete) {
        // Its files may just not be pulled, and then the id that we gave it is all there is to go by.
        return held.golden.has_location() && held.id.ends_with(new_case.hash().substr(0, hash_digits));
    }
    return new_case.golden ==
           golden_hash(held.source, held.graph, [&](Uid uid) { return read_file(held.golden.file(uid)); });
}

// An id holds the hash that its case had when it was made, so an edit by hand shows.
bool may_be_pruned(const Case& held, const CaseEntry& entry, const std::string& identity,
                   const Destination& destination) {
    const std::string hash = hash_of_case(identity, held.metadata.weights_file + held.metadata.inputs_file);
    return destination.prunable.contains(held.key) && entry.metadata != nullptr &&
           entry.metadata->text("generator") == destination.generator &&
           held.id.find('_' + hash.substr(0, hash_digits)) != std::string::npos;
}

// Gives the ids of the cases to prune, by the key of their sweep.
std::map<std::string, std::set<std::string>> find_in_tree(std::vector<NewCase>& new_cases,
                                                          const Destination& destination, Imported& report) {
    std::map<std::string, std::set<std::string>> unwanted;
    std::multimap<std::string_view, NewCase*> by_identity;
    for (NewCase& new_case : new_cases) {
        by_identity.emplace(new_case.identity, &new_case);
    }
    const auto warning_on_failure = [&](auto action) {
        try {
            action();
        } catch (const Error& error) {
            report.warnings.push_back(sformat("not searched for equal graphs: {}", error.what()));
        }
    };
    const auto compare = [&](const OpenBundle& open, const CaseEntry& entry, const Sidecar& sidecar) {
        const Case held = open.load(entry);
        const std::string identity = graph_identity(held.source, held.graph);
        const auto [first, last] = by_identity.equal_range(identity);
        bool is_wanted = false;
        for (auto match = first; match != last; ++match) {
            NewCase& new_case = *match->second;
            const bool has_its_files = held.metadata.weights_file == new_case.weights_file &&
                                       held.metadata.inputs_file == new_case.inputs_file;
            if (has_its_files && (new_case.golden.empty() || has_data_of(held, new_case))) {
                if (held.metadata.level() > new_case.level_in_tree) {
                    new_case.level_in_tree = held.metadata.level();
                    new_case.key_in_tree = held.key;
                }
                new_case.is_claimed = new_case.is_claimed || sidecar.claims().mentions(held.id);
                is_wanted = true;
            }
        }
        if (!is_wanted && may_be_pruned(held, entry, identity, destination)) {
            unwanted[open.bundle().key].insert(held.id);
            report.pruned.push_back({held.key, held.test_name, sidecar.claims().cells_of(held.id).size()});
        }
    };
    for (const Bundle& bundle : discover(destination.tree).bundles) {
        warning_on_failure([&] {
            const OpenBundle open(bundle);
            const Sidecar sidecar(bundle.sidecar_file(), [](auto, const Error&) {});
            for (const CaseEntry& entry : open.entries()) {
                warning_on_failure([&] { compare(open, entry, sidecar); });
            }
        });
    }
    return unwanted;
}

// A sweep that gains or loses cases.
struct Sweep {
    json::Document graph_template;
    std::string topology;
    std::string text;  // Of sweep.json so far.
    std::set<std::string> ids;
    std::vector<std::string> new_cases;
    FolderWrite write;
    std::set<std::string> pruned;
};

class Planner {
public:
    Planner(const Destination& destination, Imported& report) : destination_(destination), report_(report) {}

    // Gives the case's key and level.
    std::pair<std::string, Level> add(const NewCase& new_case) {
        const Candidate& source = *new_case.candidate;
        const auto [document, graph] = ParsedCandidate(source);
        const std::string title =
            source.title.empty() ? topology_name(graph, source.label) : plain_name(source.title);
        const SweepForm form = sweep_form(document.root(), title);
        const std::string key =
            sweep_key(sformat("{}/{}/{}", tiers[destination_.tier], title, new_case.name), form);
        Sweep& sweep = sweeps_.at(key);
        const std::string id = new_id(new_case, graph, sweep);

        json::Writer entry;
        entry.begin_object().field("id", id).field("values", json::Document(form.values, "").root());
        if (!new_case.golden.empty()) {
            const std::string folder = "golden/" + id;
            entry.key("golden").begin_object().field("path", folder + "/tensors.dvc").end_object();
            for (const auto& [uid, bytes] : new_case.candidate->golden) {
                sweep.write.files.emplace_back(sformat("{}/tensor{}.bin", folder, uid), bytes);
            }
        }
        const Level level = write_metadata(entry.key("metadata"), new_case);
        check_expansion(sweep, sweep.new_cases.emplace_back(entry.end_object().text()), new_case);
        ++report_.new_cases[key];
        return {sformat("{}#{}", key, id), level};
    }

    void prune(const std::string& key, const std::set<std::string>& ids) {
        if (!sweeps_.contains(key)) {
            sweeps_.emplace(key, open_sweep(destination_.tree / key));
        }
        sweeps_.at(key).pruned = ids;
    }

    std::vector<FolderWrite> finish() {
        std::vector<FolderWrite> writes;
        for (auto& [key, sweep] : sweeps_) {
            if (!sweep.new_cases.empty() || !sweep.pruned.empty()) {
                writes.push_back(write_for(std::move(sweep)));
            }
        }
        return writes;
    }

private:
    // Claims go before their cases do, so that none is ever an orphan.
    static FolderWrite write_for(Sweep sweep) {
        auto& files = sweep.write.files;
        if (sweep.pruned.size() == sweep.ids.size()) {
            // It is read only so that one which does not load stops this, and is not lost.
            const Sidecar sidecar(sweep.write.folder / sweep_sidecar_name);
            files = {{sweep_sidecar_name, std::nullopt},
                     {sweep_file_name, std::nullopt},
                     {template_file_name, std::nullopt}};
            return std::move(sweep.write);
        }
        std::string text =
            sweep.new_cases.empty() ? sweep.text : with_cases_added(sweep.text, sweep.new_cases);
        if (!sweep.pruned.empty()) {
            const Sidecar sidecar(sweep.write.folder / sweep_sidecar_name);
            Claims kept = sidecar.claims();
            for (const Cell& cell : sidecar.claims().cells()) {
                if (sweep.pruned.contains(cell.case_id)) {
                    kept.remove(cell);
                }
            }
            if (kept != sidecar.claims()) {
                files.emplace_back(sweep_sidecar_name, sidecar.updated_text(kept));
            }
            text = with_cases_removed(text, sweep.pruned);
        }
        files.emplace_back(sweep_file_name, std::move(text));
        return std::move(sweep.write);
    }
    // The first of KEY, KEY_2, ... that is free, or is a sweep of this topology.
    std::string sweep_key(const std::string& wanted, const SweepForm& form) {
        json::Document graph_template(form.graph_template, "");
        const std::string topology = topology_of(graph_template.root());
        for (int attempt = 1;; ++attempt) {
            std::string key = attempt == 1 ? wanted : sformat("{}_{}", wanted, attempt);
            const fs::path folder = destination_.tree / key;
            if (!sweeps_.contains(key) && !fs::exists(fs::symlink_status(folder))) {
                const FolderWrite write{folder,
                                        {{template_file_name, laid_out(graph_template.root()) + '\n'}}};
                sweeps_.emplace(key, Sweep{.graph_template = std::move(graph_template),
                                           .topology = topology,
                                           .text = "{\n  \"version\": 1,\n  \"cases\": []\n}\n",
                                           .write = write});
                return key;
            }
            if (!sweeps_.contains(key) && fs::exists(folder / template_file_name)) {
                sweeps_.emplace(key, open_sweep(folder));
            }
            if (const auto sweep = sweeps_.find(key);
                sweep != sweeps_.end() && sweep->second.topology == topology) {
                return key;
            }
        }
    }

    static Sweep open_sweep(const fs::path& folder) {
        const OpenBundle open({.folder = folder});
        Sweep sweep{.graph_template = json::Document::load(open.bundle().graph_file().string()),
                    .topology = topology_of(open.graph_source()),
                    .text = read_text(open.bundle().sweep_file()),
                    .write = FolderWrite{folder}};
        for (const CaseEntry& entry : open.entries()) {
            sweep.ids.insert(entry.id);
        }
        return sweep;
    }

    // An id is taken if its case was edited by hand since.
    static std::string new_id(const NewCase& new_case, const Graph& graph, Sweep& sweep) {
        const std::string& stem = new_case.candidate->id_stem;
        const std::string start = sformat("{}_{}", stem.empty() ? shape_name(graph) : plain_name(stem),
                                          new_case.hash().substr(0, hash_digits));
        std::string id = start;
        for (int attempt = 2; !sweep.ids.insert(id).second; ++attempt) {
            id = sformat("{}_{}", start, attempt);
        }
        return id;
    }

    Level write_metadata(json::Writer& out, const NewCase& new_case) {
        const json::Document given(new_case.candidate->metadata, new_case.candidate->origin);
        const Metadata metadata = parse_metadata(&given.root());
        const std::optional<Level> chosen = destination_.level ? destination_.level : metadata.declared_level;
        const Depth depth = chosen || metadata.expected_rejection ? Depth() : new_case.candidate->depth;

        std::set<std::string_view> written;
        const auto field = [&](std::string_view key, const auto& value) {
            if (written.insert(key).second) {
                out.field(key, value);
            }
        };
        out.begin_object();
        field("format_version", metadata.format_version);
        field("enforcement_level", levels[chosen.value_or(depth.level)]);
        if (depth.level != Level::Full) {
            field("enforcement_level_reason", depth.why_not_full);
            ++report_.lowered[sformat("{}: {}", levels[depth.level], depth.why_not_full)];
        }
        if (depth.needs_sampling && given.root().given("sample") == nullptr) {
            field("sample", true);
            ++report_.sampled;
        }
        field("imported_from", new_case.candidate->origin);
        for (const auto& [key, file] :
             {std::pair("weights_file", new_case.weights_file), {"inputs_file", new_case.inputs_file}}) {
            if (!file.empty()) {
                field(key, file);
            }
        }
        for (const auto& [key, value] : given.root().members()) {
            field(key, value);
        }
        // hipDNN's verifier insists on these.
        field("generator", destination_.generator);
        field("reference_source", new_case.golden.empty() ? "claimgate" : new_case.candidate->origin);
        out.end_object();
        return chosen.value_or(depth.level);
    }

    // A graph's own text could look like a placeholder.
    static void check_expansion(const Sweep& sweep, const std::string& entry, const NewCase& new_case) {
        json::Arena arena;
        const json::Document parsed(entry, new_case.candidate->origin);
        const json::Value expanded = expand_case(sweep.graph_template.root(), parsed.root(), arena);
        if (graph_identity(expanded, parse_graph(expanded)) != new_case.identity) {
            throw Error({new_case.candidate->origin}, "this graph cannot be written as a case of a sweep");
        }
    }

    const Destination& destination_;
    Imported& report_;
    std::map<std::string, Sweep> sweeps_;  // By key.
};

Imported merge(std::vector<NewCase>& new_cases, const Destination& destination) {
    Imported report;
    std::map<std::string, std::set<std::string>> unwanted;
    if (fs::exists(destination.tree)) {
        unwanted = find_in_tree(new_cases, destination, report);
    }
    Planner planner(destination, report);
    for (const NewCase& new_case : new_cases) {
        const bool is_there = new_case.level_in_tree.has_value();
        report.already_there += is_there ? 1 : 0;
        report.unclaimed += is_there && !new_case.is_claimed ? 1 : 0;
        const auto [key, level] =
            is_there ? std::pair(new_case.key_in_tree, *new_case.level_in_tree) : planner.add(new_case);
        for (const Candidate* candidate : new_case.equals) {
            report.keys[candidate] = key;
            if (is_there || !destination.only_checks) {
                report.levels[candidate] = level;
            }
        }
    }
    for (const auto& [key, ids] : unwanted) {
        planner.prune(key, ids);
    }
    if (!destination.only_checks) {
        write_all(planner.finish());
    }
    return report;
}

}  // namespace

std::uint64_t Imported::new_case_count() const {
    return std::accumulate(new_cases.begin(), new_cases.end(), std::uint64_t{0},
                           [](std::uint64_t sum, const auto& sweep) { return sum + sweep.second; });
}

Imported add_to_tree(const std::vector<Input>& inputs, const Destination& destination) {
    std::vector<NewCase> new_cases = distinct_new_cases(inputs, destination.tree);
    if (new_cases.empty() && destination.prunable.empty()) {
        return {};
    }
    if (destination.only_checks) {
        return merge(new_cases, destination);
    }
    const bool is_new = create_folder(destination.tree);
    try {
        const os::FolderLock lock(destination.tree);
        return merge(new_cases, destination);
    } catch (...) {
        if (std::error_code ignored; is_new) {
            fs::remove(destination.tree, ignored);
        }
        throw;
    }
}

}  // namespace claimgate::importing
