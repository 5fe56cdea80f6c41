#include "catalog/case.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/json_writer.hpp"
#include "catalog/buffer_keys.hpp"
#include "catalog/sweep.hpp"
#include "graph/validate.hpp"

namespace claimgate {
namespace {

constexpr std::size_t max_cases_in_sweep = 1'000'000;
constexpr std::size_t max_graph_size = 16 << 20;  // Roughly, as compact JSON.

// A template can repeat a value any number of times, so the files' sizes do not bound a graph's.
bool fits(const json::Value& value, std::int64_t& room) {
    room -= value.is_string() ? std::ssize(value.string()) + 3 : 2;
    if (value.is_array()) {
        return std::ranges::all_of(value.items(), [&](const json::Value& item) { return fits(item, room); });
    }
    if (value.is_object()) {
        return std::ranges::all_of(value.members(), [&](const json::Member& member) {
            room -= std::ssize(member.key) + 3;
            return fits(member.value, room);
        });
    }
    return room >= 0;
}

}  // namespace

void check_graph_size(const json::Value& graph, const json::Value& to_blame) {
    if (std::int64_t room = max_graph_size; !fits(graph, room) || room < 0) {
        to_blame.fail(sformat("the graph is too large; the limit is {}", byte_size(max_graph_size)));
    }
}

std::string Case::graph_text() const {
    return json::Writer().value(source).text();
}

std::string Case::graph_hash() const {
    return sha256(json::Writer().value(source, json::KeyOrder::Sorted).text()).substr(0, 32);
}

Case make_case(const std::string& name, const Graph& graph, const Metadata& metadata) {
    Case made{.key = name, .test_name = name, .metadata = metadata};
    made.source = made.document.emplace(write_graph(graph), name).root();
    made.graph = parse_graph(made.source);
    return made;
}

Case make_case(const std::string& name, const std::string& graph_json, const std::string& metadata_json) {
    Case made{.key = name, .test_name = name};
    const auto both =
        made.document.emplace(sformat("[{},{}]", graph_json, metadata_json), name).root().items();
    made.source = both[0];
    made.graph = parse_graph(made.source);
    made.metadata = parse_metadata(&both[1]);
    validate(made.graph);
    apply_buffer_keys(made.metadata, made.graph);
    return made;
}

OpenBundle::OpenBundle(Bundle bundle)
    : bundle_(std::move(bundle)), graph_(bundle_.load(bundle_.graph_file())) {
    if (bundle_.key_is_shared) {
        throw Error({bundle_.graph_file().string()},
                    sformat("another bundle has the same key, \"{}\"; rename one of them", bundle_.key));
    }
    if (bundle_.is_sweep()) {
        list_sweep();
    } else {
        list_single_graph();
    }
}

void OpenBundle::list_single_graph() {
    const json::Value& root = graph_.root();
    const fs::path metadata_file = bundle_.metadata_file();
    if (bundle_.files->has(metadata_file)) {
        metadata_ = bundle_.load(metadata_file);
    }
    const bool looks_like_graph =
        root.is_object() && (root.find("nodes") != nullptr || root.find("tensors") != nullptr);
    if (looks_like_graph || metadata_ || bundle_.files->has(bundle_.sidecar_file())) {
        entries_.push_back({.metadata = metadata_ ? &metadata_->root() : nullptr});
        index_of_.emplace("", 0);
    }
}

void OpenBundle::list_sweep() {
    const json::Value& root = sweep_.emplace(bundle_.load(bundle_.sweep_file())).root();
    if (const json::Value* version = root.find("version"); version != nullptr && version->integer() != 1) {
        version->fail(sformat("sweep version {} is not known; 1 is", version->integer()));
    }
    const std::span<const json::Value> cases = root["cases"].items();
    if (cases.size() > max_cases_in_sweep) {
        root["cases"].fail(sformat("{} cases; the limit is {}, so split the sweep", with_commas(cases.size()),
                                   with_commas(max_cases_in_sweep)));
    }
    entries_.reserve(cases.size());
    for (const json::Value& source : cases) {
        try {
            const json::Value& id = source["id"];
            if (id.string().empty()) {
                id.fail("a case's id must not be empty");
            }
            if (const auto [known, is_new] = index_of_.emplace(id.string(), entries_.size()); is_new) {
                entries_.push_back({std::string(id.string()), &source, source.given("metadata")});
            } else {
                entries_[known->second].fault =
                    Error(id.place(), sformat("two cases have the id \"{}\"", id.string()));
            }
        } catch (const Error& error) {
            entries_.push_back({sformat("(case {})", &source - cases.data() + 1), &source, nullptr, error});
        }
    }
}

const CaseEntry* OpenBundle::find(std::string_view id) const {
    const auto found = index_of_.find(id);
    return found != index_of_.end() ? &entries_[found->second] : nullptr;
}

Case OpenBundle::load(const CaseEntry& entry) const {
    if (entry.fault) {
        throw Error(*entry.fault);
    }
    const json::Value& whole = entry.source != nullptr ? *entry.source : graph_.root();
    Case loaded{.id = entry.id,
                .key = bundle_.key_of(entry.id),
                .test_name = bundle_.test_name_of(entry.id),
                .metadata = parse_metadata(entry.metadata),
                .golden = GoldenFiles(bundle_, entry.source),
                .source = graph_.root()};
    if (!loaded.metadata.weights_file.empty() || !loaded.metadata.inputs_file.empty()) {
        loaded.tree = bundle_.tree();
    }
    if (entry.source != nullptr) {
        loaded.arena = std::make_unique<json::Arena>();
        loaded.source = expand_case(graph_.root(), *entry.source, *loaded.arena);
    }
    check_graph_size(loaded.source, whole);
    loaded.graph = parse_graph(loaded.source);
    if (loaded.metadata.expected_rejection) {
        loaded.golden.require_none(loaded.graph);
        return loaded;
    }
    try {
        validate(loaded.graph);
    } catch (const Error& error) {
        whole.fail(error.cause());
    }
    apply_buffer_keys(loaded.metadata, loaded.graph);
    return loaded;
}

}  // namespace claimgate
