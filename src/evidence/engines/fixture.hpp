#pragma once

#include <string>
#include <vector>

#include "catalog/metadata.hpp"
#include "graph/graph.hpp"
#include "host/fleet.hpp"

namespace claimgate::evidence {

// One of the graphs that scripts/evidence_fixture.py pins. Each has a single output.
class FixtureGraph {
public:
    explicit FixtureGraph(const json::Value& entry) : entry_(&entry), graph_(parse_graph(entry["graph"])) {}

    const std::string& name() const { return graph_.name; }
    const json::Value& entry() const { return *entry_; }

    // Writes it as a bundle that the gate can run, whose key is its name.
    void write_into(const fs::path& tree) const;

    // The output, in row-major order. Both throw an Error if there is none.
    std::vector<double> by_reference() const;
    std::vector<double> by_engine(const Engine& engine) const;

private:
    const json::Value* entry_;
    Graph graph_;
};

const std::vector<FixtureGraph>& fixture();
std::string fixture_sha256();

// Each graph's name, tolerance and output, as JSON.
std::string pinned_fixture_outputs();

}  // namespace claimgate::evidence
