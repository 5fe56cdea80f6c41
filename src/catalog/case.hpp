#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "catalog/bundle.hpp"
#include "catalog/golden_files.hpp"
#include "catalog/metadata.hpp"
#include "graph/graph.hpp"

namespace claimgate {

// A case as its bundle lists it, before it is expanded.
struct CaseEntry {
    std::string id;                         // Empty for a single graph.
    const json::Value* source = nullptr;    // Its entry in sweep.json. Null for a single graph.
    const json::Value* metadata = nullptr;  // Null if it has none.
    std::optional<Error> fault;             // Why it cannot load, where its listing already shows that.
};

// One graph, ready to be asked about. One from a tree borrows from the OpenBundle that loaded it.
struct Case {
    std::string id;
    std::string key;
    std::string test_name;
    Metadata metadata;
    GoldenFiles golden;
    std::unique_ptr<json::Arena> arena;      // What a sweep's case adds to its template.
    std::optional<json::Document> document;  // The whole JSON of a case that was made in memory.
    json::Value source;                      // The graph's JSON, expanded.
    Graph graph;
    fs::path tree;  // From which the metadata's paths start.

    // What an engine is given.
    std::string graph_text() const;
    // Changes with the graph's content, but not with its spacing, key order or spelling of numbers.
    std::string graph_hash() const;
};

// Throws an Error at `to_blame` if an expanded graph is past the limit.
void check_graph_size(const json::Value& graph, const json::Value& to_blame);

// A case that lies in no tree. The graph need not be valid.
Case make_case(const std::string& name, const Graph& graph, const Metadata& metadata = {});
// The same, from the JSON of a bundle's two files. Throws an Error unless it is valid.
Case make_case(const std::string& name, const std::string& graph_json, const std::string& metadata_json);

// A bundle with its JSON parsed. Safe to share between threads.
class OpenBundle {
public:
    // Throws an Error if not even the list of cases can be read.
    explicit OpenBundle(Bundle bundle);
    OpenBundle(const OpenBundle&) = delete;
    OpenBundle& operator=(const OpenBundle&) = delete;

    const Bundle& bundle() const { return bundle_; }
    // NAME.json, or the template.
    const json::Value& graph_source() const { return graph_.root(); }

    // True for JSON that is no graph and has no companion files. It has no entries.
    bool is_stray() const { return !sweep_ && entries_.empty(); }

    // In the order of the file, with each id once.
    std::span<const CaseEntry> entries() const { return entries_; }
    const CaseEntry* find(std::string_view id) const;

    // Expands, parses and validates. Throws an Error with its place.
    Case load(const CaseEntry& entry) const;

private:
    void list_single_graph();
    void list_sweep();

    Bundle bundle_;
    json::Document graph_;
    std::optional<json::Document> sweep_;
    std::optional<json::Document> metadata_;
    std::vector<CaseEntry> entries_;
    std::unordered_map<std::string_view, std::size_t> index_of_;
};

}  // namespace claimgate
