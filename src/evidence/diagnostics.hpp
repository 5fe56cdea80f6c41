#pragma once

#include "base/json_writer.hpp"
#include "evidence/collection.hpp"

// diagnostics.json: all of a collection but what has a member of its own.
namespace claimgate::evidence {

// The members that belong to one row.
struct RowFiles {
    std::string log, output, observations, failures;
    explicit RowFiles(const std::string& stem);
};

// The fields that `probe --json` shares with it.
void write_probe_fields(json::Writer& out, const Collection& collection);

std::string diagnostics_text(const Collection& collection);

// With the verdicts as they were recorded. A row that had an output has an empty one. Throws an Error
// with its place.
Collection read_diagnostics(const json::Value& root);

}  // namespace claimgate::evidence
