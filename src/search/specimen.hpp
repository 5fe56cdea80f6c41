#pragma once

#include <map>

#include "catalog/case.hpp"
#include "results/record.hpp"

namespace claimgate::search {

// A case that can be changed. It need not be valid.
struct Specimen {
    std::string name;  // Its test name, by which an engine's configuration applies to it.
    Graph graph;
    std::map<std::string, std::string> metadata;  // The JSON under each key, but for "inputs".
    std::map<Uid, std::string> fills;             // The JSON of each entry of that.

    static Specimen of(const Case& subject);

    // Throws an Error unless it is valid.
    Case as_case() const;
    std::string metadata_json() const;
    void drop_native_form();
    // Takes the same graph in another size. Indices that the metadata sets stay within their axis.
    void resize_to(Graph resized);
    // Keeps the case's stored inputs as fills, which stay when the graph changes.
    void list_stored_inputs(const Case& subject, bool only_indices);
};

// The JSON of a fill that lists these.
std::string fill_of_values(std::span<const double> values);

// Its common name, or the ops of a short program.
std::string name_of(const Graph& graph, std::size_t most_listed = 8);
// "matmul of a [1, 1] and b [1, 17], float".
std::string describe(const Graph& graph);

// Writes a bundle that `run` repeats the record's failure on, and gives its folder. A failure that only a
// claim makes one gets that claim. A bundle of the same name that differs, as after an edit, is left alone.
fs::path save(Specimen specimen, const Record& record, const fs::path& tree);

}  // namespace claimgate::search
